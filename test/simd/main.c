// Kept apart from primitives.c, whose compiler flags this CPU may not understand.
#include <kiln/registry.h>
#include <stdio.h>

enum { SKIPPED = 77 };

int count_wrong_lanes(void);
int count_wrong_integer_lanes(void);

int main(void) {
  if (!kiln_isa_supported(ISA_NAME)) {
    puts("this CPU lacks " ISA_NAME);
    return SKIPPED;
  }
  const int wrong = count_wrong_lanes() + count_wrong_integer_lanes();
  printf(ISA_NAME ": %d wrong lanes\n", wrong);
  return wrong != 0;
}
