// Kiln: generated microkernels for neural-network inference, and the operators built on them.
#ifndef KILN_KILN_H
#define KILN_KILN_H

#include <kiln/base.h>
#include <kiln/conv2d.h>
#include <kiln/image.h>
#include <kiln/kernels.h>
#include <kiln/registry.h>
#include <kiln/scale.h>
#include <kiln/table.h>

#endif  // KILN_KILN_H
