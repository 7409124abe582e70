// Runs a model in ONNX Runtime with Kiln's plug-in, on an input of ones, and prints its first
// output. Only add_kiln() is Kiln's; the rest is any program's use of ONNX Runtime.
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PROVIDER "KilnExecutionProvider"
enum { API_VERSION = 23, MAX_RANK = 8 };

static const OrtApi* ort;

static void fail(const char* message) {
  (void)fprintf(stderr, "run_model: %s\n", message);
  exit(EXIT_FAILURE);
}

static void check(OrtStatus* status) {
  if (status != NULL) fail(ort->GetErrorMessage(status));
}

// On Windows, ONNX Runtime takes paths in wide characters. The result lasts until the next call.
static const ORTCHAR_T* path_of(const char* path) {
#ifdef _WIN32
  static wchar_t wide[4096];
  if (mbstowcs(wide, path, 4096) >= 4096) fail("a path is too long");
  return wide;
#else
  return path;
#endif
}

// Register the library once in a process, and append the provider to each session's options.
static void add_kiln(OrtEnv* env, OrtSessionOptions* options) {
  check(ort->RegisterExecutionProviderLibrary(env, PROVIDER, path_of(KILN_PLUGIN)));
  const OrtEpDevice* const* devices;
  size_t count;
  check(ort->GetEpDevices(env, &devices, &count));
  for (size_t i = 0; i < count; i++) {
    if (strcmp(ort->EpDevice_EpName(devices[i]), PROVIDER) != 0) continue;
    const char *keys[] = {"threads"}, *values[] = {"1"};
    check(ort->SessionOptionsAppendExecutionProvider_V2(options, env, &devices[i], 1, keys, values,
                                                        1));
    return;
  }
  fail("the plug-in offers no device");
}

// The tensor's values, of which there are `*count`.
static float* floats_of(OrtValue* tensor, size_t* count) {
  OrtTensorTypeAndShapeInfo* info;
  ONNXTensorElementDataType type;
  void* values;
  check(ort->GetTensorTypeAndShape(tensor, &info));
  check(ort->GetTensorElementType(info, &type));
  check(ort->GetTensorShapeElementCount(info, count));
  ort->ReleaseTensorTypeAndShapeInfo(info);
  if (type != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT) fail("this example handles only floats");
  check(ort->GetTensorMutableData(tensor, &values));
  return values;
}

static OrtValue* ones(OrtAllocator* allocator, char** sizes, size_t rank) {
  int64_t shape[MAX_RANK];
  for (size_t i = 0; i < rank; i++) {
    char* end;
    shape[i] = strtoll(sizes[i], &end, 10);
    if (*end != '\0' || shape[i] < 1) fail("each size must be a positive whole number");
  }
  OrtValue* tensor;
  check(ort->CreateTensorAsOrtValue(allocator, shape, rank, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
                                    &tensor));
  size_t count;
  float* values = floats_of(tensor, &count);
  for (size_t i = 0; i < count; i++) values[i] = 1;
  return tensor;
}

static void run(OrtSession* session, char** sizes, size_t rank) {
  OrtAllocator* allocator;
  char *input_name, *output_name;
  check(ort->GetAllocatorWithDefaultOptions(&allocator));
  check(ort->SessionGetInputName(session, 0, allocator, &input_name));
  check(ort->SessionGetOutputName(session, 0, allocator, &output_name));
  OrtValue *input = ones(allocator, sizes, rank), *output = NULL;
  check(ort->Run(session, NULL, &(const char*){input_name}, &(const OrtValue*){input}, 1,
                 &(const char*){output_name}, 1, &output));

  size_t count;
  const float* values = floats_of(output, &count);
  for (size_t i = 0; i < count; i++) printf("%.9g\n", values[i]);

  ort->ReleaseValue(output);
  ort->ReleaseValue(input);
  allocator->Free(allocator, output_name);
  allocator->Free(allocator, input_name);
}

int main(int argc, char** argv) {
  if (argc < 3 || argc > 2 + MAX_RANK)
    fail("give a model and its input's sizes, as in 1 3 224 224");
  ort = OrtGetApiBase()->GetApi(API_VERSION);
  if (ort == NULL) fail("Kiln needs ONNX Runtime 1.23 or later");

  OrtEnv* env;
  OrtSessionOptions* options;
  OrtSession* session;
  check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "run_model", &env));
  check(ort->CreateSessionOptions(&options));
  check(ort->SetIntraOpNumThreads(options, 1));
  add_kiln(env, options);
  check(ort->CreateSession(env, path_of(argv[1]), options, &session));
  run(session, argv + 2, (size_t)argc - 2);

  ort->ReleaseSession(session);
  ort->ReleaseSessionOptions(options);
  check(ort->UnregisterExecutionProviderLibrary(env, PROVIDER));  // only once no session uses it
  ort->ReleaseEnv(env);
  return 0;
}
