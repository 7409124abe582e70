#include "provider/region.h"

#include <string.h>

#include "provider/defaults.h"
#include "provider/program.h"

typedef struct {
  OrtNodeComputeInfo callbacks;  // first, so that ONNX Runtime's pointer is one to the region
  session_state* session;
  size_t number;
  program usual;
  defaults defaults;
  program overridden;  // for runs that give other weights; empty if there are none to override
} region;

// One call, with all that must be given back however it ends.
typedef struct {
  region* region;
  OrtKernelContext* context;
  pool memory;
  program* program;
  shared_plan* plan;
  arena* arena;
} call;

static void release_shape(void* shape) { ort->ReleaseTensorTypeAndShapeInfo(shape); }

static given_input read_input(call* this, size_t index) {
  const OrtValue* input = NULL;
  check_ort(ort->KernelContext_GetInput(this->context, index, &input));
  REQUIRE(input != NULL, "input %s is missing", this->region->usual.graph.inputs[index]->name);
  OrtTensorTypeAndShapeInfo** shape = (void*)pool_hold(&this->memory, release_shape);
  check_ort(ort->GetTensorTypeAndShape(input, shape));
  given_input given = {.data = NULL};
  int64_t sizes[KILN_MAX_RANK];
  check_ort(ort->GetDimensionsCount(*shape, &given.shape.rank));
  REQUIRE(given.shape.rank <= KILN_MAX_RANK, "%s has more than %d axes",
          this->region->usual.graph.inputs[index]->name, KILN_MAX_RANK);
  check_ort(ort->GetDimensions(*shape, sizes, given.shape.rank));
  for (size_t i = 0; i < given.shape.rank; i++) given.shape.sizes[i] = (size_t)sizes[i];
  check_ort(ort->GetTensorData(input, &given.data));
  return given;
}

static void* make_output(call* this, size_t index, const tensor* shape) {
  int64_t sizes[KILN_MAX_RANK];
  for (size_t i = 0; i < shape->rank; i++) sizes[i] = (int64_t)shape->sizes[i];
  OrtValue* output;
  void* data;
  check_ort(ort->KernelContext_GetOutput(this->context, index, sizes, shape->rank, &output));
  check_ort(ort->GetTensorMutableData(output, &data));
  return data;
}

static void run_tasks(void* context, void (*task)(void*, size_t), void* argument, size_t tasks) {
  // It fails only on arguments that are NULL.
  ort->ReleaseStatus(ort->KernelContext_ParallelFor(context, task, tasks, 0, argument));
}

static void run_call(void* context) {
  call* this = context;
  region* called = this->region;
  session_state* session = called->session;
  const graph* ends = &called->usual.graph;
  given_input* inputs = TAKE(&this->memory, given_input, ends->input_count);
  const void** input_data = TAKE(&this->memory, const void*, ends->input_count);
  void** output_data = TAKE(&this->memory, void*, ends->output_count);
  for (size_t i = 0; i < ends->input_count; i++) {
    inputs[i] = read_input(this, i);
    input_data[i] = inputs[i].data;
  }

  this->program = are_defaults(&called->defaults, inputs) ? &called->usual : &called->overridden;
  this->plan = borrow_plan(this->program, &session->options, inputs);
  const plan* steps = &this->plan->plan;
  borrow_arena(&session->arenas, steps->arena_bytes, &this->arena);
  for (size_t i = 0; i < ends->output_count; i++) {
    output_data[i] = make_output(this, i, &steps->outputs[i]);
  }
  const kiln_threads threads = {session->options.threads, this->context, run_tasks};
  const run_state state = {.arena = this->arena->memory,
                           .workspace_bytes = steps->workspace_bytes,
                           .inputs = input_data,
                           .outputs = output_data,
                           .threads = &threads};
  run_plan(steps, &state, session->report.file != NULL);
}

static OrtStatus* compute(OrtNodeComputeInfo* self, void* state, OrtKernelContext* context) {
  (void)state;
  call this = {.region = (region*)self, .context = context};
  OrtStatus* status = attempt_for_ort(run_call, &this);
  if (this.arena != NULL) return_arena(&this.region->session->arenas, this.arena);
  if (this.plan != NULL) return_plan(this.program, this.plan);
  pool_release(&this.memory);
  return status;
}

static OrtStatus* create_state(OrtNodeComputeInfo* self, OrtNodeComputeContext* context,
                               void** state) {
  (void)context;
  *state = self;
  return NULL;
}

static void release_state(OrtNodeComputeInfo* self, void* state) { (void)self, (void)state; }

void compile_region(session_state* session, size_t number, const OrtGraph* source,
                    const OrtNode* fused, pool* scratch, OrtNodeComputeInfo** compiled) {
  region* made = allocate(sizeof *made);
  *made = (region){.callbacks = {ORT_VERSION_USED, create_state, compute, release_state},
                   .session = session,
                   .number = number};
  *compiled = &made->callbacks;
  compile_program(&made->usual, source, fused, &session->options, true, scratch);
  made->defaults = keep_defaults(&made->usual.graph);
  if (made->defaults.count > 0) {
    compile_program(&made->overridden, source, fused, &session->options, false, scratch);
  }
}

void release_region(OrtNodeComputeInfo* compiled) {
  region* released = (region*)compiled;
  if (released == NULL) return;
  report_times(&released->usual, &released->session->report, released->number);
  report_times(&released->overridden, &released->session->report, released->number);
  release_program(&released->usual);
  release_program(&released->overridden);
  deallocate(released);
}
