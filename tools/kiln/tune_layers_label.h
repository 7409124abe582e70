// What the word in the `group` column of a layers file says about a convolution's groups.
#ifndef KILN_CLI_TUNE_LAYERS_LABEL_H
#define KILN_CLI_TUNE_LAYERS_LABEL_H

#include "dispatch/profile_text.h"

typedef enum {
  KILN_LABEL_PLAIN,      // says nothing of them: "dense3", "stem", "1x1", or an empty cell
  KILN_LABEL_DEPTHWISE,  // "depthwise", "dw", "Depth-wise 3x3", "conv_dw"
  KILN_LABEL_UNCLEAR     // hints at them: "grouped", "g32", "separable", "after dw", "2.5"
} kiln_label;

kiln_label kiln_label_of(kiln_text cell);

#endif  // KILN_CLI_TUNE_LAYERS_LABEL_H
