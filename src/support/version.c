#include <kiln/base.h>

const char* kiln_version(void) { return KILN_VERSION_STRING; }
