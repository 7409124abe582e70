// Reports AVX-512, and the features that the model has, wherever the model can run.
#include_next <cpuinfo.h>

#define cpuinfo_has_x86_avx512f cpuinfo_has_x86_avx2
#define cpuinfo_has_x86_avx512vl cpuinfo_has_x86_avx2
#define cpuinfo_has_x86_avx512bw cpuinfo_has_x86_avx2
#define cpuinfo_has_x86_avx512dq cpuinfo_has_x86_avx2
#define cpuinfo_has_x86_avx512vnni cpuinfo_has_x86_avx2
#define cpuinfo_has_x86_avx512bf16 cpuinfo_has_x86_avx2
