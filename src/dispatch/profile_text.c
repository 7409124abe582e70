#include "dispatch/profile_text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int kiln_text_read(const char* path, size_t limit, char** bytes, size_t* size) {
  *bytes = NULL;
  *size = 0;
  FILE* file = fopen(path, "rb");
  if (file == NULL) return errno;
  int error = 0;
  for (size_t room = 0; error == 0 && !feof(file) && !ferror(file) && room <= limit;) {
    room = kiln_min(room + room / 2 + 4096, limit + 1);  // a pipe does not tell its size
    char* grown = *bytes == NULL ? malloc(room) : realloc(*bytes, room);
    if (grown != NULL) {
      *bytes = grown;
      *size += fread(grown + *size, 1, room - *size, file);
    }
    error = grown == NULL ? ENOMEM : ferror(file) ? errno : 0;
  }
  (void)fclose(file);
  return error;
}

static bool starts_with(kiln_text text, const char* prefix) {
  return text.length >= strlen(prefix) && memcmp(text.start, prefix, strlen(prefix)) == 0;
}

// Takes `length` bytes, and drops up to `gap` more.
static kiln_text take(kiln_text* rest, size_t length, size_t gap) {
  const kiln_text piece = {rest->start, length};
  const size_t used = length + gap < rest->length ? length + gap : rest->length;
  *rest = (kiln_text){rest->start + used, rest->length - used};
  return kiln_text_trim(piece);
}

const char* kiln_text_open(kiln_text* text) {
  if (starts_with(*text, "\xEF\xBB\xBF")) take(text, 0, 3);
  const bool wide = starts_with(*text, "\xFF\xFE") || starts_with(*text, "\xFE\xFF") ||
                    (text->length >= 2 && (text->start[0] == '\0' || text->start[1] == '\0'));
  return wide ? "it is UTF-16 or binary; save it as UTF-8 text" : NULL;
}

// The bytes of the space, tab or no-break space at `index`; 0 if there is none.
static size_t blank_at(kiln_text text, size_t index) {
  if (index >= text.length) return 0;
  if (text.start[index] == ' ' || text.start[index] == '\t') return 1;
  return starts_with((kiln_text){text.start + index, text.length - index}, "\xC2\xA0") ? 2 : 0;
}

// Unlike tolower(), it ignores the caller's locale.
static int lower(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }

kiln_text kiln_text_trim(kiln_text text) {
  for (size_t blank; (blank = blank_at(text, 0)) != 0; text.length -= blank) text.start += blank;
  while (blank_at(text, text.length - 1) == 1 || blank_at(text, text.length - 2) == 2) {
    text.length -= blank_at(text, text.length - 1) == 1 ? 1 : 2;
  }
  return text;
}

kiln_text kiln_text_line(kiln_text* rest) {
  size_t end = 0;
  while (end < rest->length && rest->start[end] != '\n' && rest->start[end] != '\r') end++;
  return take(rest, end,
              starts_with((kiln_text){rest->start + end, rest->length - end}, "\r\n") ? 2 : 1);
}

kiln_text kiln_text_word(kiln_text* rest) {
  *rest = kiln_text_trim(*rest);
  size_t end = 0;
  while (end < rest->length && blank_at(*rest, end) == 0) end++;
  return take(rest, end, blank_at(*rest, end));
}

kiln_text kiln_text_until(kiln_text* rest, const char* separator) {
  const size_t gap = strlen(separator);
  for (size_t end = 0; end + gap <= rest->length; end++) {
    if ((rest->start[end] | 0x20) != (separator[0] | 0x20)) continue;  // differs in any case
    if (kiln_text_is((kiln_text){rest->start + end, gap}, separator)) return take(rest, end, gap);
  }
  return take(rest, rest->length, 0);
}

static bool equal(kiln_text a, kiln_text b) {
  if (a.length != b.length) return false;
  size_t i = 0;
  while (i < a.length && lower(a.start[i]) == lower(b.start[i])) i++;
  return i == a.length;
}

bool kiln_text_is(kiln_text text, const char* word) {
  size_t i = 0;
  while (i < text.length && word[i] != '\0' && lower(text.start[i]) == lower(word[i])) i++;
  return i == text.length && word[i] == '\0';
}

bool kiln_text_same(kiln_text a, kiln_text b) {
  while (a.length > 0 || b.length > 0) {
    if (!equal(kiln_text_word(&a), kiln_text_word(&b))) return false;
  }
  return true;
}

bool kiln_text_number(kiln_text text, size_t* value) {
  *value = 0;
  for (size_t i = 0; i < text.length; i++) {
    if (i == 9 || text.start[i] < '0' || text.start[i] > '9') return false;
    *value = *value * 10 + (size_t)(text.start[i] - '0');
  }
  return text.length > 0;
}

bool kiln_section_parse(kiln_text line, kiln_section* section) {
  kiln_text comment = line;
  line = kiln_text_until(&comment, "#");
  if (!starts_with(line, "[") || line.start[line.length - 1] != ']') return false;
  size_t slash = line.length - 1;
  while (slash > 0 && line.start[slash] != '/') slash--;
  if (slash == 0) return false;
  *section = (kiln_section){
      .cpu = kiln_text_trim((kiln_text){line.start + 1, slash - 1}),
      .isa = kiln_text_trim((kiln_text){line.start + slash + 1, line.length - slash - 2})};
  if (kiln_text_is(kiln_text_until(&comment, ":"), KILN_CPU_ID_MARK)) {
    section->cpu_id = kiln_text_until(&comment, "#");
  }
  return section->cpu.length > 0 && section->isa.length > 0;
}

bool kiln_section_applies(const kiln_section* section, const kiln_table_info* info) {
  const char* id = info->cpu_id != NULL ? info->cpu_id : "";
  return kiln_text_same(section->cpu, kiln_text_of(info->cpu.name)) &&
         kiln_text_is(section->isa, info->isa) &&
         (section->cpu_id.length == 0 || kiln_text_same(section->cpu_id, kiln_text_of(id)));
}

// Takes `name` and an underscore from the front of a word, if it starts so.
static bool take_prefix(kiln_text* word, const char* name) {
  kiln_text rest = *word;
  if (!kiln_text_is(kiln_text_until(&rest, "_"), name)) return false;
  *word = rest;
  return true;
}

// [TYPE_][transposed_]conv2d
static bool read_operator(kiln_text word, kiln_layer* layer) {
  for (int type = 0; kiln_type_name((kiln_type)type) != NULL; type++) {
    if (!take_prefix(&word, kiln_type_name((kiln_type)type))) continue;
    layer->type = (kiln_type)type;
    break;
  }
  layer->transposed = take_prefix(&word, "transposed");
  return kiln_text_is(word, "conv2d");
}

bool kiln_layer_starts(kiln_text word) { return read_operator(word, &(kiln_layer){0}); }

const char* kiln_layer_parse(kiln_text key, kiln_layer* layer) {
  *layer = (kiln_layer){KILN_F32};
  kiln_window* window = &layer->window;
  const struct {
    const char *name, *separator, *problem;
    size_t* values[5];  // NULL-terminated
  } fields[] = {
      {"input", "x", "expected input=HEIGHTxWIDTH", {&layer->height, &layer->width}},
      {"channels",
       "x",
       "expected channels=INxOUT",
       {&layer->input_channels, &layer->output_channels}},
      {"groups", "x", "expected groups=COUNT", {&layer->groups}},
      {"kernel", "x", "expected kernel=HxW", {&window->kernel_height, &window->kernel_width}},
      {"stride", "x", "expected stride=HxW", {&window->stride_height, &window->stride_width}},
      {"dilation",
       "x",
       "expected dilation=HxW",
       {&window->dilation_height, &window->dilation_width}},
      {"pad",
       ",",
       "expected pad=TOP,LEFT,BOTTOM,RIGHT",
       {&window->pad_top, &window->pad_left, &window->pad_bottom, &window->pad_right}},
      {"output_pad",
       ",",
       "expected output_pad=BOTTOM,RIGHT",
       {&layer->output_pad_bottom, &layer->output_pad_right}}};
  if (!read_operator(kiln_text_word(&key), layer)) return "expected conv2d";
  const kiln_text layout = kiln_text_word(&key);
  if (!kiln_text_is(layout, "nhwc") && !kiln_text_is(layout, "nchw"))
    return "expected nhwc or nchw";
  layer->layout = kiln_text_is(layout, "nhwc") ? KILN_NHWC : KILN_NCHW;
  const size_t count = sizeof fields / sizeof *fields - (layer->transposed ? 0 : 1);
  for (size_t i = 0; i < count; i++) {
    kiln_text word = kiln_text_word(&key);
    if (!kiln_text_is(kiln_text_until(&word, "="), fields[i].name)) return fields[i].problem;
    for (size_t* const* value = fields[i].values; *value != NULL; value++) {
      const kiln_text digits = value[1] ? kiln_text_until(&word, fields[i].separator) : word;
      if (!kiln_text_number(digits, *value)) return fields[i].problem;
    }
  }
  if (!layer->input_channels || !layer->output_channels || !layer->groups ||
      !window->kernel_height || !window->kernel_width || !window->stride_height ||
      !window->stride_width || !window->dilation_height || !window->dilation_width) {
    return "channels, groups, kernel, stride and dilation must be at least 1";
  }
  return key.length == 0 ? NULL : "expected -> after the padding";
}
