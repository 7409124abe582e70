// OpenCV's way from pixels to a tensor, writing into buffers that are made once.
#include <opencv2/dnn.hpp>
#include <opencv2/imgproc.hpp>

#include "job.h"

namespace {

cv::Mat wrap_pixels(const Picture& picture) {
  return {static_cast<int>(picture.height), static_cast<int>(picture.width), CV_8UC3,
          picture.pixels};
}

Job blob_job(const Picture& picture, const cv::Mat& image) {
  cv::setNumThreads(0);
  cv::Mat blob({1, 3, image.rows, image.cols}, CV_32F, picture.output);
  const cv::Scalar mean(picture.mean[0], picture.mean[1], picture.mean[2]);
  return {[=]() mutable {
    cv::dnn::blobFromImage(image, blob, picture.scale[0], {}, mean, /*swapRB=*/true);
  }};
}

}  // namespace

extern "C" {

Job* opencv_image_job(const Picture* picture) {
  return new_job([=] { return blob_job(*picture, wrap_pixels(*picture)); });
}

// For frames wider than they are high. The bars are painted only once.
Job* opencv_letterbox_job(const Picture* picture, size_t side) {
  return new_job([=]() -> Job {
    const cv::Mat frame = wrap_pixels(*picture);
    const cv::Mat canvas = cv::Mat::zeros(static_cast<int>(side), static_cast<int>(side), CV_8UC3);
    const int rows = frame.rows * canvas.cols / frame.cols;
    const int top = (canvas.rows - rows) / 2;
    return {[frame, middle = canvas.rowRange(top, top + rows),
             blob = blob_job(*picture, canvas)]() mutable {
      cv::resize(frame, middle, middle.size(), 0, 0, cv::INTER_LINEAR);
      blob.run();
    }};
  });
}

Job* opencv_about_job() {
  return new Job{[] {}, CV_VERSION};
}
}
