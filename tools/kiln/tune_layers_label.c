#include "tune_layers_label.h"

static bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (unsigned char)c >= 0x80;
}

// The next run of letters; empty if there is none.
static kiln_text next_word(kiln_text* rest) {
  while (rest->length > 0 && !is_letter(*rest->start)) rest->start++, rest->length--;
  kiln_text word = {rest->start, 0};
  for (; rest->length > 0 && is_letter(*rest->start); rest->start++, rest->length--) word.length++;
  return word;
}

static bool is_among(kiln_text word, const char* const* list) {
  while (*list != NULL && !kiln_text_is(word, *list)) list++;
  return *list != NULL;
}

static bool holds(kiln_text word, const char* part) {
  return kiln_text_until(&(kiln_text){word.start, word.length}, part).length != word.length;
}

kiln_label kiln_label_of(kiln_text cell) {
  static const char* const depthwise[] = {"depthwise", "depth",         "dw",    "dwc", "dwconv",
                                          "convdw",    "depthwiseconv", "dwise", NULL};
  static const char* const neutral[] = {"wise", "conv", "convolution", "x", "k", "s", "d", NULL};
  static const char* const hints[] = {
      "e" /* of 3.2E+01 */, "g", "gconv", "grp", "sep", "sepconv", "dws", "dsconv", NULL};
  bool has_digit = false;
  for (size_t i = 0; i < cell.length; i++)
    has_digit |= cell.start[i] >= '0' && cell.start[i] <= '9';
  size_t words = 0;
  bool says_depthwise = false;
  bool says_more = false;
  for (kiln_text word; (word = next_word(&cell)).length > 0; words++) {
    if (is_among(word, depthwise)) {
      says_depthwise = true;
    } else if (is_among(word, hints) || holds(word, "group") || holds(word, "depthw") ||
               holds(word, "separable")) {
      return KILN_LABEL_UNCLEAR;
    } else {
      says_more |= !is_among(word, neutral);
    }
  }
  if (says_depthwise) return says_more ? KILN_LABEL_UNCLEAR : KILN_LABEL_DEPTHWISE;
  return words == 0 && has_digit ? KILN_LABEL_UNCLEAR : KILN_LABEL_PLAIN;
}
