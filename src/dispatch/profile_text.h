// The pieces that profiles and layers files are made of. `kiln tune` shares this file, so it sets
// no error: what can fail returns the problem in words, and NULL on success.
#ifndef KILN_DISPATCH_PROFILE_TEXT_H
#define KILN_DISPATCH_PROFILE_TEXT_H

#include <kiln/table.h>
#include <string.h>

#include "support/layer.h"

enum { KILN_PROFILE_VERSION = 1, KILN_PROFILE_MAX_BYTES = 1 << 20 };

// Bytes that need not end in a NUL.
typedef struct {
  const char* start;
  size_t length;
} kiln_text;

static inline kiln_text kiln_text_of(const char* string) {
  const kiln_text text = {string, strlen(string)};
  return text;
}

// The arguments of "%.*s", cut to a length that suits a message.
#define KILN_QUOTE(text) (int)((text).length < 80 ? (text).length : 80), (text).start

// Reads up to limit + 1 bytes, so that the caller can refuse more than `limit`. Returns 0 or an
// errno; the caller frees *bytes either way.
int kiln_text_read(const char* path, size_t limit, char** bytes, size_t* size);

// Drops a byte-order mark, and refuses UTF-16.
const char* kiln_text_open(kiln_text* text);

// These take a piece from the front of `rest`, and trim it. A line ends at LF, CRLF or CR.
kiln_text kiln_text_line(kiln_text* rest);
kiln_text kiln_text_word(kiln_text* rest);
kiln_text kiln_text_until(kiln_text* rest, const char* separator);  // all of it, if there is none

kiln_text kiln_text_trim(kiln_text text);
bool kiln_text_is(kiln_text text, const char* word);   // in any letter case
bool kiln_text_same(kiln_text a, kiln_text b);         // the same words, likewise
bool kiln_text_number(kiln_text text, size_t* value);  // up to nine digits

// "[CPU name / isa]  # cpu-id: ID", the line that starts a profile's section. The id stands in a
// comment so that the first release, which knew CPUs by name alone, can still read the file.
#define KILN_CPU_ID_MARK "cpu-id"
typedef struct {
  kiln_text cpu, isa, cpu_id;  // the id is empty if the line has none
} kiln_section;

// Takes the line with its comment. False if it is malformed.
bool kiln_section_parse(kiln_text line, kiln_section* section);

// A section without an id applies to every CPU of its name.
bool kiln_section_applies(const kiln_section* section, const kiln_table_info* info);

// Whether `word` is the first of a layer's key.
bool kiln_layer_starts(kiln_text word);

// The inverse of kiln_layer_key().
const char* kiln_layer_parse(kiln_text key, kiln_layer* layer);

#endif  // KILN_DISPATCH_PROFILE_TEXT_H
