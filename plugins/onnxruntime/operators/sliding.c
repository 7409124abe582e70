// The windows and images of convolution and pooling.
#include "operators/operators.h"

enum { LARGEST_WINDOW = 1 << 14 };

// Reads `groups` runs of one number for each axis, and puts the height's and the width's in turn.
static void read_pairs(const char* name, const int64_t* numbers, size_t axes, size_t groups,
                       int64_t least, size_t* const* places) {
  for (size_t i = 0; i < 2 * groups; i++) {
    const bool is_given = numbers != NULL && (axes == 2 || i % 2 == 1);
    const int64_t number = is_given ? numbers[axes == 2 ? i : i / 2] : least;
    REQUIRE(number >= least && number <= LARGEST_WINDOW, "its %s are out of range", name);
    *places[i] = (size_t)number;
  }
}

static const int64_t* list_of(reader* from, const char* name, size_t count) {
  const value* list = integers_attribute(from, name);
  REQUIRE(list == NULL || element_count(list) == (int64_t)count, "it needs %zu %s", count, name);
  return list != NULL ? list->data : NULL;
}

sliding read_sliding(reader* from, size_t axes, const int64_t* kernel_sizes) {
  REQUIRE(axes == 1 || axes == 2, "it is not known to have one or two dimensions");
  sliding slide = {.axes = axes};
  kiln_window* w = &slide.window;
  read_pairs("kernel sizes", kernel_sizes, axes, 1, 1,
             (size_t*[]){&w->kernel_height, &w->kernel_width});
  read_pairs("strides", list_of(from, "strides", axes), axes, 1, 1,
             (size_t*[]){&w->stride_height, &w->stride_width});
  read_pairs("dilations", list_of(from, "dilations", axes), axes, 1, 1,
             (size_t*[]){&w->dilation_height, &w->dilation_width});
  const int64_t* pads = list_of(from, "pads", 2 * axes);
  slide.auto_pad = (auto_pad)choice_attribute(
      from, "auto_pad", (const char*[]){"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", NULL});
  read_pairs("pads", slide.auto_pad == PADS_GIVEN ? pads : NULL, axes, 2, 0,
             (size_t*[]){&w->pad_top, &w->pad_left, &w->pad_bottom, &w->pad_right});
  if (slide.auto_pad == PADS_NONE) slide.auto_pad = PADS_GIVEN;

  REQUIRE(w->kernel_height * w->dilation_height <= LARGEST_WINDOW &&
              w->kernel_width * w->dilation_width <= LARGEST_WINDOW,
          "its window is too large");
  // ONNX Runtime refuses these, or pads them as if they were not dilated.
  REQUIRE(slide.auto_pad == PADS_GIVEN || w->dilation_height * w->dilation_width == 1,
          "it has both dilations and an auto_pad");
  // It then takes negative padding, which moves the windows.
  REQUIRE(slide.auto_pad == PADS_GIVEN ||
              (w->stride_height <= w->kernel_height + 1 && w->stride_width <= w->kernel_width + 1),
          "it has an auto_pad, and strides beyond its kernel");
  return slide;
}

images images_of(const tensor* of, size_t axes) {
  REQUIRE(of->rank == 2 + axes, "the input has shape %s, but must have %zu axes", text_of(of).text,
          2 + axes);
  return (images){of->sizes[0], of->sizes[1], axes == 2 ? of->sizes[2] : 1, of->sizes[1 + axes]};
}

tensor image_shape(images sizes, size_t axes) {
  return (tensor){
      .rank = 2 + axes,
      .sizes = {sizes.batch, sizes.channels, axes == 2 ? sizes.height : sizes.width, sizes.width}};
}

// Pads so that the output has ceil(size / stride) elements.
static void pad_to_same(auto_pad side, size_t size, size_t kernel, size_t stride, size_t* before,
                        size_t* after) {
  const size_t reach = size > 0 ? (size - 1) / stride * stride + kernel : 0;
  const size_t total = reach > size ? reach - size : 0;
  *before = (total + (side == PADS_SAME_LOWER)) / 2;
  *after = total - *before;
}

kiln_window window_for(const sliding* slide, size_t height, size_t width) {
  kiln_window w = slide->window;
  if (slide->auto_pad != PADS_GIVEN) {
    pad_to_same(slide->auto_pad, height, w.kernel_height, w.stride_height, &w.pad_top,
                &w.pad_bottom);
    pad_to_same(slide->auto_pad, width, w.kernel_width, w.stride_width, &w.pad_left, &w.pad_right);
  }
  return w;
}
