#include "tune_layers_file.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/profile_text.h"
#include "tune_layers_label.h"

enum { INPUTS, OUTPUTS, HEIGHT, WIDTH, KERNEL, STRIDE, GROUP, GROUPS, COLUMNS };
static const char* const column_names[COLUMNS] = {
    "input_channels", "output_channels", "height", "width", "kernel", "stride", "group", "groups"};

typedef struct {
  kiln_layers* layers;
  const char* name;
  size_t line, found;
  bool unclosed;            // the text ended inside quotes
  char separator;           // of the CSV header; 0 before there is one
  size_t columns[COLUMNS];  // counted from 1; 0 if absent
} layers_reader;

__attribute__((format(printf, 2, 3))) static bool fail(const layers_reader* reader,
                                                       const char* format, ...) {
  char problem[400];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(problem, sizeof problem, format, arguments);
  va_end(arguments);
  char place[32] = "";
  if (reader->line != 0) (void)snprintf(place, sizeof place, ", line %zu", reader->line);
  (void)snprintf(reader->layers->error, sizeof reader->layers->error, "layers file %.512s%s: %s",
                 reader->name, place, problem);
  return false;
}

// Any order will do, as long as only equal layers give 0.
static int compare_shapes(const kiln_layer* a, const kiln_layer* b) {
  if (a->type != b->type) return (int)a->type - (int)b->type;
  if (a->layout != b->layout) return (int)a->layout - (int)b->layout;
  if (a->transposed != b->transposed) return a->transposed - b->transposed;
  return memcmp(&a->height, &b->height, sizeof *a - offsetof(kiln_layer, height));
}

static bool add(layers_reader* reader, const kiln_layer* shape) {
  kiln_layers* layers = reader->layers;
  if (shape->input_channels % shape->groups != 0 || shape->output_channels % shape->groups != 0) {
    return fail(reader, "%zu groups do not divide %zu input and %zu output channels", shape->groups,
                shape->input_channels, shape->output_channels);
  }
  reader->found++;
  size_t place = 0;
  for (size_t end = layers->count; place < end;) {
    const size_t middle = (place + end) / 2;
    const int order = compare_shapes(&layers->shapes[layers->sorted[middle]], shape);
    if (order == 0) return true;
    if (order < 0) place = middle + 1;
    if (order > 0) end = middle;
  }
  if (layers->count == KILN_LAYERS_MAX_COUNT) {
    return fail(reader, "more than the limit of %d distinct layers", KILN_LAYERS_MAX_COUNT);
  }
  if (layers->shapes == NULL) layers->shapes = calloc(KILN_LAYERS_MAX_COUNT, sizeof *shape);
  if (layers->shapes == NULL) return fail(reader, "out of memory");
  memmove(&layers->sorted[place + 1], &layers->sorted[place],
          (layers->count - place) * sizeof *layers->sorted);
  layers->sorted[place] = (uint16_t)layers->count;
  layers->shapes[layers->count++] = *shape;
  return true;
}

// ---- Logs

// The layer's key if the line has one, after "kiln:" and any prefix, or alone as in a profile.
static bool find_layer(kiln_text line, kiln_text* key) {
  kiln_text logged = line;
  kiln_text_until(&logged, "kiln:");
  kiln_text rest = logged.length > 0 ? logged : line;
  kiln_text words = *key = kiln_text_until(&rest, "->");
  if (!kiln_layer_starts(kiln_text_word(&words))) return false;
  const kiln_text layout = kiln_text_word(&words);
  if (logged.length > 0 && (kiln_text_is(layout, "nhwc") || kiln_text_is(layout, "nchw")))
    return true;
  return kiln_text_is(kiln_text_until(&words, "="), "input");
}

// Kiln's other messages are never CSV, although the plug-in's quote the names of a model's nodes,
// which may hold anything.
static bool is_message(kiln_text line) {
  kiln_text rest = line;
  const bool at_start = kiln_text_until(&rest, "kiln:").length == 0;
  if (rest.length == 0) return false;
  kiln_text word = kiln_text_word(&rest);
  return at_start || kiln_text_is(kiln_text_until(&word, ":"), "onnxruntime");
}

static bool read_layer(layers_reader* reader, kiln_text key) {
  kiln_layer shape;
  const char* problem = kiln_layer_parse(key, &shape);
  return problem == NULL ? add(reader, &shape) : fail(reader, "%s", problem);
}

// ---- CSV

static kiln_text next_cell(kiln_text* rest, char separator) {
  size_t end = 0;
  for (bool quoted = false; end < rest->length && (quoted || rest->start[end] != separator);
       end++) {
    quoted ^= rest->start[end] == '"';
  }
  kiln_text cell = kiln_text_trim((kiln_text){rest->start, end});
  end += end < rest->length;
  *rest = (kiln_text){rest->start + end, rest->length - end};
  if (cell.length < 2 || cell.start[0] != '"' || cell.start[cell.length - 1] != '"') return cell;
  return kiln_text_trim((kiln_text){cell.start + 1, cell.length - 2});
}

// "Input channels" heads the column input_channels.
static bool is_heading(kiln_text cell, const char* name) {
  char heading[32] = "";
  for (size_t i = 0; i < cell.length && i + 1 < sizeof heading; i++) {
    heading[i] = (char)(cell.start[i] == ' ' || cell.start[i] == '-' ? '_' : cell.start[i]);
  }
  return kiln_text_is((kiln_text){heading, strlen(heading)}, name);
}

static size_t find_column(kiln_text header, char separator, const char* name) {
  for (size_t column = 1; header.length > 0; column++) {
    if (is_heading(next_cell(&header, separator), name)) return column;
  }
  return 0;
}

// 0 if the line is no header. One name alone may be a program's own output.
static char header_separator(kiln_text line) {
  // Most lines fail this quick test.
  if (kiln_text_until(&(kiln_text){line.start, line.length}, "channels").length == line.length)
    return 0;
  for (const char* separator = ",;\t|"; *separator != '\0'; separator++) {
    if (find_column(line, *separator, column_names[INPUTS]) != 0 &&
        find_column(line, *separator, column_names[OUTPUTS]) != 0)
      return *separator;
  }
  return 0;
}

static bool read_header(layers_reader* reader, kiln_text line, char separator) {
  reader->separator = separator;
  for (size_t i = 0; i < COLUMNS; i++) {
    size_t* column = &reader->columns[i];
    *column = find_column(line, separator, column_names[i]);
    if (*column == 0 && (i == HEIGHT || i == WIDTH)) *column = find_column(line, separator, "size");
    if (*column == 0 && i < GROUP) {
      return fail(reader, "the header has no column '%s'", column_names[i]);
    }
  }
  return reader->columns[GROUP] != 0 || reader->columns[GROUPS] != 0 ||
         fail(reader, "the header has no column 'group' or 'groups'");
}

// A comment, a code fence or a spreadsheet's sums.
static bool is_remark(kiln_text first_cell) {
  const bool marked =
      first_cell.length > 0 && (*first_cell.start == '#' || *first_cell.start == '`');
  return marked || kiln_text_is(first_cell, "total");
}

// Data frames write 64 as 64.0.
static bool read_size(kiln_text cell, size_t* size) {
  const bool whole = kiln_text_number(kiln_text_until(&cell, "."), size);
  return whole && *size != 0 && (cell.length == 0 || kiln_text_is(cell, "0"));
}

// Either column may give a count or say "depthwise". Only `group` may hold a mere label, and beside
// a filled `groups` cell all but "depthwise" is one.
static bool read_groups(layers_reader* reader, const kiln_text cells[COLUMNS], size_t inputs,
                        size_t* groups) {
  const size_t column = cells[GROUPS].length > 0 ? GROUPS : GROUP;
  if (!read_size(cells[column], groups)) {
    const kiln_label label = kiln_label_of(cells[column]);
    if (label == KILN_LABEL_UNCLEAR || (label == KILN_LABEL_PLAIN && column == GROUPS)) {
      return fail(reader,
                  "%s is '%.*s', which is ambiguous; write the number of groups in digits alone, "
                  "or 'depthwise'",
                  column_names[column], KILN_QUOTE(cells[column]));
    }
    *groups = label == KILN_LABEL_DEPTHWISE ? inputs : 1;
  }
  if (column == GROUP || *groups == inputs || kiln_label_of(cells[GROUP]) != KILN_LABEL_DEPTHWISE)
    return true;
  return fail(reader, "group is '%.*s', but groups is %zu for %zu input channels",
              KILN_QUOTE(cells[GROUP]), *groups, inputs);
}

static bool read_row(layers_reader* reader, kiln_text line) {
  kiln_text cells[COLUMNS];
  for (size_t i = 0; i < COLUMNS; i++) cells[i] = kiln_text_of("");
  size_t filled = 0;
  for (size_t column = 1; line.length > 0; column++) {
    const kiln_text cell = next_cell(&line, reader->separator);
    if (column == 1 && is_remark(cell)) return true;
    filled += cell.length;
    for (size_t i = 0; i < COLUMNS; i++) cells[i] = reader->columns[i] == column ? cell : cells[i];
  }
  if (filled == 0) return true;
  size_t values[GROUP];
  for (size_t i = 0; i < GROUP; i++) {
    if (cells[i].length == 0) return fail(reader, "%s is missing", column_names[i]);
    if (!read_size(cells[i], &values[i])) {
      return fail(reader, "%s is '%.*s'; it must be a positive whole number, in digits alone",
                  column_names[i], KILN_QUOTE(cells[i]));
    }
  }
  size_t groups;
  if (!read_groups(reader, cells, values[INPUTS], &groups)) return false;
  const bool depthwise = groups == values[INPUTS] &&
                         (groups > 1 || kiln_label_of(cells[GROUP]) == KILN_LABEL_DEPTHWISE);
  const size_t kernel = values[KERNEL];
  const size_t pad = kernel / 2;
  kiln_layer shape = {
      .type = KILN_F32,
      .layout = KILN_NHWC,
      .height = values[HEIGHT],
      .width = values[WIDTH],
      .input_channels = values[INPUTS],
      .output_channels = values[OUTPUTS],
      .groups = groups,
      .window = {kernel, kernel, values[STRIDE], values[STRIDE], 1, 1, pad, pad, pad, pad}};
  if (!add(reader, &shape)) return false;
  shape.layout = KILN_NCHW;
  return depthwise || kernel == 1 ? add(reader, &shape) : true;
}

// A line with its leading tabs, which may be cells. In CSV, a quoted cell may go on for more lines.
static kiln_text next_record(layers_reader* reader, kiln_text* rest) {
  const char* start = rest->start;
  for (bool quoted = false;; reader->line++) {
    const kiln_text line = kiln_text_line(rest);
    const bool is_csv = reader->separator != 0 && (quoted || !is_message(line));
    for (size_t i = 0; is_csv && i < line.length; i++) {
      if (line.start[i] != '"') continue;
      const bool can_open =
          i == 0 || line.start[i - 1] == reader->separator || line.start[i - 1] == '"';
      quoted = !quoted && can_open;
    }
    if (quoted && rest->length > 0) continue;
    reader->unclosed = quoted;
    return (kiln_text){start, (size_t)(line.start - start) + line.length};
  }
}

static bool read_record(layers_reader* reader, kiln_text line) {
  if (line.length == 0) return true;
  kiln_text key;
  if (find_layer(line, &key)) return read_layer(reader, key);
  if (is_message(line)) return true;
  const char separator = header_separator(line);
  if (separator != 0) return read_header(reader, line, separator);
  return reader->separator == 0 || read_row(reader, line);
}

bool kiln_layers_parse(kiln_layers* layers, const char* name, const char* text, size_t size) {
  layers_reader reader = {layers, name};
  if (size > KILN_LAYERS_MAX_BYTES) {
    return fail(&reader, "it is larger than the limit of %d bytes", KILN_LAYERS_MAX_BYTES);
  }
  kiln_text rest = {size != 0 ? text : "", size};
  const char* problem = kiln_text_open(&rest);
  if (problem != NULL) return fail(&reader, "%s", problem);
  for (reader.line = 1; rest.length > 0; reader.line++) {
    if (!read_record(&reader, next_record(&reader, &rest))) return false;
  }
  reader.line = 0;
  if (reader.unclosed) return fail(&reader, "a quoted cell is never closed");
  return reader.found != 0 ||
         fail(&reader,
              "it holds no layer: give what KILN_LOG=1 prints on standard error, or CSV with the "
              "columns group,input_channels,output_channels,height,width,kernel,stride");
}

bool kiln_layers_load(kiln_layers* layers, const char* path) {
  char* text;
  size_t size;
  const int error = kiln_text_read(path, KILN_LAYERS_MAX_BYTES, &text, &size);
  const bool loaded = error == 0 ? kiln_layers_parse(layers, path, text, size)
                                 : fail(&(layers_reader){layers, path}, "%s", strerror(error));
  free(text);
  return loaded;
}
