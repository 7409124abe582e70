// The two functions that ONNX Runtime looks for in the library, and the factory that they hand out.
#include "provider/provider.h"
#include "support/options.h"

static const char* get_name(const OrtEpFactory* self) {
  (void)self;
  return PROVIDER_NAME;
}

static const char* get_vendor(const OrtEpFactory* self) {
  (void)self;
  return "Kiln";
}

static uint32_t get_vendor_id(const OrtEpFactory* self) {
  (void)self;
  return 0;
}

static const char* get_version(const OrtEpFactory* self) {
  (void)self;
  return kiln_version();
}

static OrtStatus* get_supported_devices(OrtEpFactory* self, const OrtHardwareDevice* const* devices,
                                        size_t device_count, OrtEpDevice** supported, size_t most,
                                        size_t* supported_count) {
  *supported_count = 0;
  for (size_t i = 0; i < device_count && most > 0; i++) {
    if (ort->HardwareDevice_Type(devices[i]) != OrtHardwareDeviceType_CPU) continue;
    OrtStatus* status = ort->GetEpApi()->CreateEpDevice(self, devices[i], NULL, NULL, supported);
    *supported_count = status == NULL;
    return status;
  }
  return NULL;
}

static OrtStatus* create_ep(OrtEpFactory* self, const OrtHardwareDevice* const* devices,
                            const OrtKeyValuePairs* const* metadata, size_t device_count,
                            const OrtSessionOptions* session, const OrtLogger* logger,
                            OrtEp** created) {
  (void)self, (void)devices, (void)metadata, (void)device_count, (void)logger;
  return create_provider(session, created);
}

static void release_ep(OrtEpFactory* self, OrtEp* released) {
  (void)self;
  release_provider(released);
}

// Tensors stay in the CPU's memory, but ONNX Runtime calls these two without a test for NULL.
static OrtStatus* create_data_transfer(OrtEpFactory* self, OrtDataTransferImpl** transfer) {
  (void)self;
  *transfer = NULL;
  return NULL;
}

static bool is_stream_aware(const OrtEpFactory* self) {
  (void)self;
  return false;
}

static OrtEpFactory factory = {.ort_version_supported = ORT_VERSION_USED,
                               .GetName = get_name,
                               .GetVendor = get_vendor,
                               .GetVendorId = get_vendor_id,
                               .GetVersion = get_version,
                               .GetSupportedDevices = get_supported_devices,
                               .CreateEp = create_ep,
                               .ReleaseEp = release_ep,
                               .CreateDataTransfer = create_data_transfer,
                               .IsStreamAware = is_stream_aware};

KILN_API OrtStatus* CreateEpFactories(const char* registered_name, const OrtApiBase* base,
                                      const OrtLogger* logger, OrtEpFactory** factories,
                                      size_t most, size_t* count) {
  (void)registered_name, (void)logger;
  const OrtApi* api = base->GetApi(ORT_VERSION_USED);
  if (api == NULL) {
    return base->GetApi(1)->CreateStatus(ORT_FAIL, "Kiln needs ONNX Runtime 1.23 or later");
  }
  if (ort != api) ort = api;  // sessions of an earlier registration may be reading it
  *count = most > 0;
  if (most > 0) factories[0] = &factory;
  return NULL;
}

KILN_API OrtStatus* ReleaseEpFactory(OrtEpFactory* released) {
  (void)released;
  return NULL;
}
