// Kernels chosen by name.
#include <string.h>
#include <strings.h>

#include "dispatch/admission.h"
#include "dispatch/registry.h"
#include "dispatch/table.h"
#include "support/error.h"
#include "support/sizes.h"

// The allowed kernels of the operation that `name` starts with or, failing that, the operations.
static void append_valid_choices(const kiln_table* table, const char* name, size_t length) {
  bool listed = false;
  for (size_t i = 0; i < table->kernel_count; i++) {
    const kiln_kernel* kernel = table->kernels[i];
    const size_t prefix = strlen(kernel->operation);
    if (prefix > length || strncasecmp(kernel->operation, name, prefix) != 0) continue;
    if (prefix < length && strncmp(name + prefix, "__", 2) != 0) continue;
    if (!kiln_admits(table, kernel)) continue;
    kiln_error_append("%s %s", listed ? "" : "; valid:", kernel->name);
    listed = true;
  }
  if (listed) return;
  kiln_error_append("; valid: <operation>__<isa>_<tile> as `kiln list` prints, for the operations");
  for (size_t i = 0; i < table->operation_count; i++) {
    kiln_error_append(" %s", table->operations[i]->operation->name);
  }
}

static const char* why_refused(const kiln_table* table, const kiln_kernel* kernel) {
  if (!kiln_cpu_has_isa_of(kernel)) return "this CPU lacks";
  return kiln_admits_base(table, kernel) ? "is turned off (disable, KILN_DISABLE)"
                                         : "is above the ISA ceiling";
}

const kiln_kernel* kiln_table_find_kernel(const kiln_table* table, kiln_text name) {
  for (size_t i = 0; i < table->kernel_count; i++) {
    if (kiln_text_is(name, table->kernels[i]->name)) return table->kernels[i];
  }
  return NULL;
}

kiln_status kiln_table_check_allowed(const kiln_table* table, const kiln_kernel* kernel) {
  if (kiln_admits(table, kernel)) return KILN_OK;
  kiln_error_set("%s needs %s, which %s", kernel->name, kernel->isa, why_refused(table, kernel));
  append_valid_choices(table, kernel->name, strlen(kernel->name));
  return KILN_UNSUPPORTED;
}

static kiln_status refuse_unknown(const kiln_table* table, kiln_text name) {
  kiln_error_set("unknown kernel '%.*s'", (int)kiln_min(name.length, 128), name.start);
  append_valid_choices(table, name.start, name.length);
  return KILN_INVALID_ARGUMENT;
}

kiln_status kiln_table_apply_pins(kiln_table* table, const char* pins) {
  for (size_t length; (length = kiln_next_name(&pins)) != 0; pins += length) {
    const kiln_text name = {pins, length};
    const kiln_kernel* kernel = kiln_table_find_kernel(table, name);
    const kiln_status status =
        kernel != NULL ? kiln_table_check_allowed(table, kernel) : refuse_unknown(table, name);
    if (status != KILN_OK) {
      kiln_error_append(" (in pins, KILN_PIN)");
      return status;
    }
    kiln_choice* choices = kiln_table_choices_of(table, kernel->operation);
    if (strcmp(choices->reason, "pin") == 0 && choices->kernel != kernel) {
      return KILN_INVALID("pins (KILN_PIN) name both %s and %s; an operation takes one",
                          choices->kernel->name, kernel->name);
    }
    for (size_t kind = 0; kind < choices->operation->kind_count; kind++) {
      choices[kind].kernel = kernel;
      choices[kind].reason = "pin";
    }
  }
  return KILN_OK;
}
