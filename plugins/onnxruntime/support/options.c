#include "support/options.h"

#include <kiln/cpus.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_THREADS = 1024 };

static size_t read_threads(const char* text) {
  char* end;
  const long count = strtol(text, &end, 10);
  REQUIRE(end != text && *end == '\0' && count >= 0 && count <= MOST_THREADS,
          "option threads is '%s'; it must be a number from 1 to %d, or 0 for one on each CPU",
          text, MOST_THREADS);
  return count > 0 ? (size_t)count : kiln_available_cpus();
}

static bool is(const char* text, const char* word) { return strcasecmp(text, word) == 0; }

static bool read_choice(const char* name, const char* text, const char* yes, const char* no) {
  REQUIRE(is(text, yes) || is(text, no), "option %s is '%s'; it must be %s or %s", name, text, yes,
          no);
  return is(text, yes);
}

static void read_option(pool* owner, options* chosen, const char* name, const char* text) {
  if (is(name, "threads")) {
    chosen->threads = read_threads(text);
  } else if (is(name, "claim")) {
    chosen->claim_all = read_choice(name, text, "all", "faster");
  } else if (is(name, "winograd")) {
    chosen->winograd = read_choice(name, text, "on", "off");
  } else if (is(name, "precision")) {
    REQUIRE(is(text, "f32") || is(text, "bf16x3") || is(text, "bf16"),
            "option precision is '%s'; it must be f32, bf16x3 or bf16", text);
    chosen->precision = is(text, "bf16")     ? KILN_PRECISION_BF16
                        : is(text, "bf16x3") ? KILN_PRECISION_BF16X3
                                             : KILN_PRECISION_F32;
  } else if (is(name, "report")) {
    chosen->report = text[0] != '\0' ? pool_copy_text(owner, text) : NULL;
  } else {
    fail(ORT_INVALID_ARGUMENT,
         "there is no option '%s'; there are threads, claim, winograd, precision and report", name);
  }
}

static void release_pairs(void* pairs) { ort->ReleaseKeyValuePairs(pairs); }

options read_options(pool* owner, const OrtSessionOptions* session) {
  OrtKeyValuePairs** pairs = (OrtKeyValuePairs**)pool_hold(owner, release_pairs);
  check_ort(ort->GetSessionOptionsConfigEntries(session, pairs));
  const char *const *keys, *const *texts;
  size_t count;
  ort->GetKeyValuePairs(*pairs, &keys, &texts, &count);

  static const char prefix[] = "ep." PROVIDER_NAME ".";
  // ONNX Runtime does not tell a plug-in the size of its pool.
  options chosen = {.threads = kiln_available_cpus(), .winograd = true};
  for (size_t i = 0; i < count; i++) {
    if (strncasecmp(keys[i], prefix, strlen(prefix)) == 0) {
      read_option(owner, &chosen, keys[i] + strlen(prefix), texts[i]);
    }
  }
  return chosen;
}
