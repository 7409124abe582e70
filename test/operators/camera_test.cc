// Camera frames to tensors, against resampling in double precision.
#include <array>
#include <numeric>

#include "refusal.h"
#include "support.h"

namespace {

using Args = kiln_f32_camera_to_tensor_args;
using Frame = kiln_f32_frame_to_tensor_args;
using Colour = std::array<double, 3>;

bool IsYuv(const Args& args) { return args.format >= KILN_NV12; }
size_t PixelBytes(const Args& args) { return std::array{1, 3, 3, 4, 4, 1, 1}.at(args.format); }
size_t Channels(const Args& args) {
  return args.format == KILN_GRAY && args.order == KILN_ORDER_SAME ? 1 : 3;
}
size_t Even(size_t size) { return size + size % 2; }
size_t RowStride(const Args& args) {
  return args.row_stride ? args.row_stride : args.width * PixelBytes(args);
}
size_t ChromaStride(const Args& args) {
  return args.chroma_stride ? args.chroma_stride : Even(RowStride(args));
}

// The published matrices: V in red, U and V in green, U in blue.
Colour RgbOfYuv(kiln_yuv_encoding encoding, double y, double u, double v) {
  constexpr double kGains[4][4] = {{1.596027, 0.391762, 0.812968, 2.017232},
                                   {1.402, 0.344136, 0.714136, 1.772},
                                   {1.792741, 0.213249, 0.532909, 2.112402},
                                   {1.5748, 0.187324, 0.468124, 1.8556}};
  const double* gain = kGains[encoding];
  if (encoding % 2 == 0) y = std::max(y - 16, 0.0) * 1.164384;
  Colour rgb = {y + gain[0] * v, y - gain[1] * u - gain[2] * v, y + gain[3] * u};
  for (double& value : rgb) value = std::clamp(value, 0.0, 255.0);
  return rgb;
}

// In the tensor's order.
Colour PixelAt(const Args& args, size_t x, size_t y) {
  const uint8_t* pixel = args.pixels + y * RowStride(args) + x * PixelBytes(args);
  Colour colour{};
  for (size_t c = 0; c < 3; c++) colour[c] = pixel[c % PixelBytes(args)];
  if (IsYuv(args)) {
    const uint8_t* plane = args.chroma ? args.chroma : args.pixels + args.height * RowStride(args);
    const uint8_t* pair = plane + y / 2 * ChromaStride(args) + x / 2 * 2;
    const bool v_first = args.format == KILN_NV21;
    colour = RgbOfYuv(args.encoding, *pixel, pair[v_first] - 128, pair[!v_first] - 128);
  }
  const bool blue_first = args.format == KILN_BGR || args.format == KILN_BGRA;
  if (args.order == (blue_first ? KILN_ORDER_RGB : KILN_ORDER_BGR)) std::swap(colour[0], colour[2]);
  return colour;
}

// The weights of the inputs from `first`, under the triangle of output i.
std::vector<double> Weights(size_t i, size_t outputs, size_t inputs, bool antialias,
                            size_t& first) {
  const double step = double(inputs) / double(outputs), centre = (double(i) + 0.5) * step;
  const double radius = antialias ? std::max(step, 1.0) : 1;
  first = size_t(std::max(centre - radius, 0.0));
  std::vector<double> weights;
  double total = 0;
  for (size_t t = first; t < inputs && double(t) < centre + radius; t++) {
    total += weights.emplace_back(std::max(radius - std::fabs(double(t) + 0.5 - centre), 0.0));
  }
  for (double& weight : weights) weight /= total;
  return weights;
}

// Undoes the mirror, and then each clockwise quarter turn, for the pixel `at` of a picture.
kiln_rectangle Unturned(const Frame& steps, kiln_rectangle at) {
  if (steps.mirror) at.x = at.width - 1 - at.x;
  for (int turn = 0; turn < steps.rotation; turn++) {
    at = {at.y, at.width - 1 - at.x, at.height, at.width};
  }
  return at;
}

Colour Levels(const Frame& steps, const kiln_placement& where, size_t x, size_t y) {
  const Args& args = steps.camera;
  const auto& [frame, tensor] = where;
  if (x - tensor.x >= tensor.width || y - tensor.y >= tensor.height) {
    return args.fill ? Colour{args.fill[0], args.fill[1], args.fill[2]} : Colour{};
  }
  const auto at = Unturned(steps, {x - tensor.x, y - tensor.y, tensor.width, tensor.height});
  size_t left, top;
  const auto across = Weights(at.x, at.width, frame.width, steps.antialias, left);
  const auto down = Weights(at.y, at.height, frame.height, steps.antialias, top);
  Colour levels{};
  for (size_t row = 0; row < down.size(); row++) {
    for (size_t column = 0; column < across.size(); column++) {
      const Colour pixel = PixelAt(args, frame.x + left + column, frame.y + top + row);
      for (size_t c = 0; c < 3; c++) levels[c] += down[row] * across[column] * pixel[c];
    }
  }
  return levels;
}

std::array<size_t, 4> Numbers(const kiln_rectangle& r) { return {r.x, r.y, r.width, r.height}; }

// `inner` is centred in `outer`, touches it on two sides, and has the proportions of `shape`.
void ExpectFitted(kiln_rectangle inner, kiln_rectangle outer, kiln_rectangle shape,
                  const Frame& steps) {
  const double zoom = std::min(double(outer.width) / double(shape.width),
                               double(outer.height) / double(shape.height));
  EXPECT_NEAR(double(inner.width), std::max(zoom * double(shape.width), 1.0), 0.5001);
  EXPECT_NEAR(double(inner.height), std::max(zoom * double(shape.height), 1.0), 0.5001);
  // An odd pixel goes right and below, once the frame has been turned by `steps`.
  const kiln_rectangle corner = Unturned(steps, {0, 0, 2, 2});
  EXPECT_EQ(inner.x, outer.x + (outer.width - inner.width + corner.x) / 2);
  EXPECT_EQ(inner.y, outer.y + (outer.height - inner.height + corner.y) / 2);
}

void ExpectPlaced(const Frame& steps, const kiln_placement& where) {
  const Args& args = steps.camera;
  const kiln_rectangle frame =
      args.region.width ? args.region : kiln_rectangle{0, 0, args.width, args.height};
  const kiln_rectangle tensor = {0, 0, args.output_width, args.output_height};
  if (args.fit == KILN_FIT_CROP) {
    ExpectFitted(where.frame, frame, Unturned(steps, tensor), steps);
  } else {
    EXPECT_EQ(Numbers(where.frame), Numbers(frame));
  }
  if (args.fit == KILN_FIT_LETTERBOX) {
    ExpectFitted(where.tensor, tensor, Unturned(steps, {0, 0, frame.width, frame.height}), {});
  } else {
    EXPECT_EQ(Numbers(where.tensor), Numbers(tensor));
  }
}

// The centre of each corner's pixel maps to the centre of its triangle.
void ExpectMappedBack(const Frame& steps, const kiln_placement& where) {
  const auto& [frame, tensor] = where;
  const float* m = steps.to_frame;
  for (size_t corner = 0; corner < 4; corner++) {
    const size_t column = corner % 2 * (tensor.width - 1), row = corner / 2 * (tensor.height - 1);
    const auto at = Unturned(steps, {column, row, tensor.width, tensor.height});
    const double x = double(tensor.x + column) + 0.5, y = double(tensor.y + row) + 0.5;
    EXPECT_NEAR(m[0] * x + m[1] * y + m[2] - double(frame.x),
                (double(at.x) + 0.5) * double(frame.width) / double(at.width), 0.01);
    EXPECT_NEAR(m[3] * x + m[4] * y + m[5] - double(frame.y),
                (double(at.y) + 0.5) * double(frame.height) / double(at.height), 0.01);
  }
}

// Now and then one row or column, or more than a strip of columns.
Args RandomShape(Random& random) {
  const size_t longest = random.OneIn(8) ? 2300 : 70;
  const auto size = [&](size_t most) { return random.Between(1, random.OneIn(6) ? 2 : most); };
  Args args = {.width = size(longest),
               .height = size(longest > 70 ? 12 : 70),
               .format = kiln_pixel_format(random.Between(0, 6)),
               .order = kiln_channel_order(random.Between(0, 2)),
               .layout = kiln_layout(random.Between(0, 1)),
               .output_width = size(longest),
               .output_height = size(longest > 70 ? 12 : 40),
               .fit = kiln_fit(random.Between(0, 2)),
               .encoding = kiln_yuv_encoding(random.Between(0, 3))};
  if (random.OneIn(8)) std::swap(args.width, args.height);
  if (random.OneIn(4)) std::swap(args.output_width, args.output_height);
  if (random.OneIn(2)) args.row_stride = RowStride(args) + random.Between(0, 9);
  if (random.OneIn(2)) args.chroma_stride = Even(args.width) + random.Between(0, 9);
  if (random.OneIn(3)) {
    args.region = {random.Between(0, args.width - 1), random.Between(0, args.height - 1)};
    args.region.width = random.Between(1, args.width - args.region.x);
    args.region.height = random.Between(1, args.height - args.region.y);
  }
  return args;
}

void ExpectLevels(const Frame& steps, const kiln_placement& where) {
  const Args& args = steps.camera;
  const size_t pixels = args.output_width * args.output_height;
  for (size_t pixel = 0; pixel < pixels; pixel++) {
    const Colour levels =
        Levels(steps, where, pixel % args.output_width, pixel / args.output_width);
    for (size_t c = 0; c < Channels(args); c++) {
      const size_t i = args.layout == KILN_NCHW ? c * pixels + pixel : pixel * Channels(args) + c;
      const double scale = args.scale ? args.scale[c] : 1;
      ASSERT_NEAR(args.output[i], (levels[c] - (args.mean ? args.mean[c] : 0)) * scale,
                  1e-3 * scale)
          << "element " << i;
    }
  }
}

class Camera : public CeilingTest {};

TEST_P(Camera, MatchesResamplingInEveryOrientationOnAnyThreads) {
  constexpr float kMean[] = {123.675f, 116.28f, 103.53f};
  constexpr float kScale[] = {0.017f, 0.5f, 2};
  constexpr float kFill[] = {114, 3, 250};
  for (uint32_t seed = 0; seed < Draws(250) && !HasFailure(); seed++) {
    SCOPED_TRACE(seed);
    Random random(seed);
    float to_frame[6];
    Frame steps = {sizeof steps,    RandomShape(random), kiln_rotation(random.Between(0, 3)),
                   random.OneIn(2), random.OneIn(2),     to_frame};
    Args& args = steps.camera;
    if (seed % 4 == 0) {  // rows of an even length are halved, which has kernels of its own
      const size_t width = args.region.width != 0 ? args.region.width : args.width;
      (steps.rotation % 2 == 1 ? args.output_height : args.output_width) = (width + 1) / 2;
      args.fit = KILN_FIT_STRETCH;
    }
    const size_t chroma_bytes = (args.height - 1) / 2 * ChromaStride(args) + Even(args.width);
    const bool joined = IsYuv(args) && random.OneIn(2);
    const Guarded<uint8_t> pixels(
        (args.height - 1) * RowStride(args) +
            (joined ? RowStride(args) + chroma_bytes : args.width * PixelBytes(args)),
        random);
    const Guarded<uint8_t> chroma(chroma_bytes, random);
    const Guarded<float> output(args.output_width * args.output_height * Channels(args), random);
    kiln_placement where{};
    args.pixels = pixels.data();
    args.chroma = joined ? nullptr : chroma.data();
    args.output = output.data();
    args.placement = &where;
    args.mean = random.OneIn(4) ? nullptr : kMean;
    args.scale = random.OneIn(4) ? nullptr : kScale;
    args.fill = random.OneIn(4) ? nullptr : kFill;
    ASSERT_OK(kiln_f32_frame_to_tensor(table(), &steps));
    ExpectPlaced(steps, where);
    ExpectMappedBack(steps, where);
    ExpectLevels(steps, where);

    const std::vector<float> serial = output.Copy();
    std::fill(output.begin(), output.end(), NAN);
    const kiln_threads threads = BackwardThreads(random.Between(2, 7));
    args.threads = &threads;
    ASSERT_OK(kiln_f32_frame_to_tensor(table(), &steps));
    ASSERT_TRUE(output.Copy() == serial);
  }
}

TEST_P(Camera, AtItsOwnSizeGivesTheBitsOfImageToTensor) {
  Random random(1);
  const Guarded<uint8_t> pixels(size_t{37} * 5 * 3, random);
  const Guarded<float> mean(3, random), scale(3, random);
  std::vector<float> plain(pixels.size()), resized(pixels.size());
  const kiln_f32_image_to_tensor_args image = {
      pixels.data(), 37,           5,           0, KILN_BGR, KILN_ORDER_RGB, KILN_NCHW,
      mean.data(),   scale.data(), plain.data()};
  const Args camera = {pixels.data(),
                       37,
                       5,
                       0,
                       KILN_BGR,
                       KILN_ORDER_RGB,
                       KILN_NCHW,
                       mean.data(),
                       scale.data(),
                       resized.data(),
                       nullptr,
                       37,
                       5};
  ASSERT_OK(kiln_f32_image_to_tensor(table(), &image));
  ASSERT_OK(kiln_f32_camera_to_tensor(table(), &camera));
  EXPECT_EQ(resized, plain);
}

TEST_P(Camera, LetterboxesAWideFrameOnThreeThreads) {
  Random random(2);
  const Guarded<uint8_t> pixels(size_t{480} * 270 * 3, random);
  const Guarded<float> output(size_t{160} * 160 * 3, random);
  const kiln_threads threads = BackwardThreads(3);
  kiln_placement where{};
  const Args args = {.pixels = pixels.data(),
                     .width = 480,
                     .height = 270,
                     .format = KILN_BGR,
                     .layout = KILN_NCHW,
                     .output = output.data(),
                     .threads = &threads,
                     .output_width = 160,
                     .output_height = 160,
                     .fit = KILN_FIT_LETTERBOX,
                     .placement = &where};
  ASSERT_OK(kiln_f32_camera_to_tensor(table(), &args));
  EXPECT_EQ(Numbers(where.tensor), Numbers({0, 35, 160, 90}));
  ExpectLevels({.camera = args}, where);
}

TEST_P(Camera, TurnsAndAntialiasesOnThreeThreadsWithTheSerialBits) {
  Random random(3);
  const Guarded<uint8_t> pixels(size_t{300} * 200 * 3, random);
  const Guarded<float> output(size_t{150} * 170 * 3, random);
  const kiln_threads threads = BackwardThreads(3);
  for (const bool antialias : {false, true}) {
    for (const kiln_rotation rotation : {KILN_ROTATE_90, KILN_ROTATE_180}) {
      kiln_placement where{};
      Frame steps = {sizeof steps,
                     {.pixels = pixels.data(),
                      .width = 300,
                      .height = 200,
                      .format = KILN_BGR,
                      .output = output.data(),
                      .output_width = 150,
                      .output_height = 170,
                      .fit = KILN_FIT_LETTERBOX,
                      .placement = &where},
                     rotation,
                     false,
                     antialias};
      ASSERT_OK(kiln_f32_frame_to_tensor(table(), &steps));
      ExpectLevels(steps, where);
      const std::vector<float> serial = output.Copy();
      std::fill(output.begin(), output.end(), NAN);
      steps.camera.threads = &threads;
      ASSERT_OK(kiln_f32_frame_to_tensor(table(), &steps));
      EXPECT_TRUE(output.Copy() == serial);
    }
  }
}

TEST_P(Camera, SeesEveryEighthColumnOnlyWithAntialiasing) {
  std::vector<uint8_t> pixels(640, 255);
  for (size_t x = 0; x < pixels.size(); x += 8) pixels[x] = 0;
  std::vector<float> row(80);
  Frame steps = {sizeof steps,
                 {.pixels = pixels.data(),
                  .width = 640,
                  .height = 1,
                  .output = row.data(),
                  .output_width = 80,
                  .output_height = 1}};
  for (const double mean : {255.0, 223.1}) {
    ASSERT_OK(kiln_f32_frame_to_tensor(table(), &steps));
    EXPECT_NEAR(std::accumulate(row.begin(), row.end(), 0.0) / 80, mean, 0.15);  // the ends differ
    steps.antialias = true;
  }
}

TEST_P(Camera, AveragesTheLongestRowOrColumnIntoOnePixel) {
  const std::vector<uint8_t> pixels(1 << 20, 201);
  for (const size_t width : {size_t{1}, pixels.size()}) {
    float level = 0;
    const Frame steps = {.size = sizeof steps,
                         .camera = {.pixels = pixels.data(),
                                    .width = width,
                                    .height = pixels.size() / width,
                                    .output = &level,
                                    .output_width = 1,
                                    .output_height = 1},
                         .antialias = true};
    ASSERT_OK(kiln_f32_frame_to_tensor(table(), &steps));
    EXPECT_NEAR(level, 201, 0.1);
  }
}

FOR_EACH_CEILING(Camera);

TEST(CameraArguments, AreRefusedByNameWithNothingWritten) {
  const std::vector<uint8_t> pixels(24, 100);
  std::vector<float> output(12, 7);
  const auto* inside_output = reinterpret_cast<const uint8_t*>(&output[11]);
  kiln_placement where = {{9, 9, 9, 9}};
  Trial<Args> args(kiln_f32_camera_to_tensor, {.pixels = pixels.data(),
                                               .width = 4,
                                               .height = 4,
                                               .format = KILN_NV12,
                                               .output = output.data(),
                                               .output_width = 2,
                                               .output_height = 2,
                                               .placement = &where});
  EXPECT_REFUSED(args.pixels = nullptr, "pixels (height x row_stride) is NULL");
  EXPECT_REFUSED(args.output = nullptr, "channels) is NULL");
  EXPECT_REFUSED(SetEnum(args.format, 7), "format is 7");
  EXPECT_REFUSED(SetEnum(args.order, 3), "order is 3");
  EXPECT_REFUSED(SetEnum(args.layout, 2), "layout is 2");
  EXPECT_REFUSED(SetEnum(args.fit, 3), "fit is 3");
  EXPECT_REFUSED(SetEnum(args.encoding, 4), "encoding is 4");
  EXPECT_REFUSED(args.threads = &kThreadsWithoutRun, "threads.run");
  EXPECT_REFUSED(args.width = 0, "must not be empty");
  EXPECT_REFUSED(args.height = 0, "must not be empty");
  for (size_t Args::* size :
       {&Args::width, &Args::height, &Args::output_width, &Args::output_height}) {
    EXPECT_REFUSED(args.*size = (1 << 20) + 1, "is 1048577; it must be at most");
  }
  EXPECT_REFUSED(args.row_stride = 3, "row_stride is 3");
  EXPECT_REFUSED(args.chroma_stride = 3, "chroma_stride is 3");
  EXPECT_REFUSED(args.row_stride = SIZE_MAX / 2, "row_stride) overflows");
  EXPECT_REFUSED((args.height = 1, args.row_stride = SIZE_MAX), "row_stride) overflows");
  EXPECT_REFUSED(args.chroma_stride = SIZE_MAX, "chroma_stride) overflows");
  EXPECT_REFUSED(args.pixels = inside_output, "must not overlap output");
  EXPECT_REFUSED(args.chroma = inside_output, "must not overlap output");
  for (const kiln_rectangle region : std::initializer_list<kiln_rectangle>{
           {1, 0, 4, 4}, {0, 1, 4, 4}, {1, 1, 0, 2}, {1, 1, 2, 0}, {2, 0, SIZE_MAX, 1}}) {
    EXPECT_REFUSED(args.region = region, "region is");
  }
  args.output_height = 0;
  EXPECT_EQ(args(), KILN_OK);
  EXPECT_EQ(output, std::vector<float>(12, 7));
  EXPECT_EQ(where.frame.x, 9u);
  EXPECT_EQ(args(), KILN_OK);
  EXPECT_NE(output[11], 7);
}

TEST(FrameArguments, AreRefusedByNameWithNothingWritten) {
  const uint8_t pixel = 100;
  std::array<float, 7> outputs{};  // a level, and the map to the frame
  Trial<Frame> args(kiln_f32_frame_to_tensor, {.size = sizeof(Frame),
                                               .camera = {.pixels = &pixel,
                                                          .width = 1,
                                                          .height = 1,
                                                          .output = outputs.data(),
                                                          .output_width = 1,
                                                          .output_height = 1},
                                               .to_frame = &outputs[1]});
  EXPECT_REFUSED(args.size = 0, "args.size is 0");
  EXPECT_REFUSED(SetEnum(args.rotation, 90), "rotation is 90");
  EXPECT_REFUSED(args.camera.region.x = 1, "region is");
  EXPECT_EQ(outputs, (std::array<float, 7>{}));
  EXPECT_EQ(args(), KILN_OK);
  EXPECT_EQ(outputs, (std::array<float, 7>{100, 1, 0, 0, 0, 1, 0}));
}

}  // namespace
