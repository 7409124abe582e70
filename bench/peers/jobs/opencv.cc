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
    cv::dnn::blobFromImage(image, blob, picture.scale, {}, mean, /*swapRB=*/true);
  }};
}

}  // namespace

extern "C" {

Job* opencv_image_job(const Picture* picture) {
  return new_job([=] { return blob_job(*picture, wrap_pixels(*picture)); });
}

Job* opencv_about_job() {
  return new Job{[] {}, CV_VERSION};
}
}
