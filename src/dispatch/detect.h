// What the `detect` and `fallback` expressions of isa.toml may use.
#ifndef KILN_DISPATCH_DETECT_H
#define KILN_DISPATCH_DETECT_H

#include <kiln/detect.h>

#ifdef KILN_WITHOUT_CPUINFO
#define KILN_DETECT(use_cpuinfo, detect, fallback) ((void)(use_cpuinfo), (fallback))
#define KILN_START_CPUINFO() false
#else
#include <cpuinfo.h>
#define KILN_DETECT(use_cpuinfo, detect, fallback) ((use_cpuinfo) ? (detect) : (fallback))
#define KILN_START_CPUINFO() kiln_start_cpuinfo()
// False without /proc or /sys, and then cpuinfo's cache and topology getters abort.
bool kiln_start_cpuinfo(void);
#endif

#endif  // KILN_DISPATCH_DETECT_H
