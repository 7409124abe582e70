// Joins the module `acme` to a table, then calls its new family and one of Kiln's operators.
#include <acme/kernels.h>
#include <kiln/kiln.h>
#include <stdio.h>

enum { LENGTH = 5 };

static bool blend_and_scale(const kiln_table* table) {
  const float from[LENGTH] = {0, 4, 8, 12, 16}, to[LENGTH] = {4, 4, 4, 4, 4};
  float values[LENGTH];
  const acme_f32_blend_kernel* blend = acme_select_f32_blend(table, LENGTH);
  if (blend == NULL) return false;
  blend->run(&(acme_f32_blend_kernel_args){LENGTH, from, to, 0.25f, values});

  // Where the hand-written variant is the best one, Kiln's own operator now runs it.
  const kiln_f32_scale_args scale = {1, 1, LENGTH, values, &(float){2}, .output = values};
  if (kiln_f32_scale(table, &scale) != KILN_OK) return false;

  printf("%s, then %s:", blend->info.name,
         kiln_select_f32_scale(table, KILN_NCHW, 1, LENGTH)->info.name);
  for (size_t i = 0; i < LENGTH; i++) printf(" %g", values[i]);
  printf("\n");
  return true;
}

int main(int argc, char** argv) {
  const kiln_module* const modules[] = {&acme_kernels, NULL};
  const kiln_table_options options = {.max_isa = argc > 1 ? argv[1] : NULL, .modules = modules};
  kiln_table* table;
  const bool done = kiln_table_create(&options, &table) == KILN_OK && blend_and_scale(table);
  if (!done) (void)fprintf(stderr, "own_kernels: %s\n", kiln_last_error());
  kiln_table_destroy(table);
  return done ? 0 : 1;
}
