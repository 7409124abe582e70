// Kiln: generated microkernels for neural-network inference, and the operators built on them.
#ifndef KILN_KILN_H
#define KILN_KILN_H

#include <kiln/attention.h>
#include <kiln/base.h>
#include <kiln/camera.h>
#include <kiln/conv.h>
#include <kiln/conv2d.h>
#include <kiln/convert.h>
#include <kiln/copy.h>
#include <kiln/cpus.h>
#include <kiln/elementwise.h>
#include <kiln/fully_connected.h>
#include <kiln/i8_conv.h>
#include <kiln/i8_elementwise.h>
#include <kiln/i8_image.h>
#include <kiln/i8_linear.h>
#include <kiln/i8_pool.h>
#include <kiln/i8_resize.h>
#include <kiln/image.h>
#include <kiln/kernels.h>
#include <kiln/linear.h>
#include <kiln/matmul.h>
#include <kiln/mixed.h>
#include <kiln/normalise.h>
#include <kiln/pool2d.h>
#include <kiln/quantise.h>
#include <kiln/quantised_linear.h>
#include <kiln/reduce.h>
#include <kiln/registry.h>
#include <kiln/resize.h>
#include <kiln/scale.h>
#include <kiln/sets.h>
#include <kiln/shape.h>
#include <kiln/softmax.h>
#include <kiln/table.h>
#include <kiln/transpose.h>
#include <kiln/types.h>

#endif  // KILN_KILN_H
