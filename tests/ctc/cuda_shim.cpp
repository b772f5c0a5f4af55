// A stand-in for the CUDA driver that runs our kernels on the CPU, from the same source (KERNEL_SOURCE).
//
// Each thread of a block is a fiber that runs until it meets a barrier or a shuffle. Threads take their
// turns in either order and shared memory starts as NaN, so a missing barrier changes the result.
// There is no model of GPU memory here: this does not replace a run on a GPU.

#include <dlfcn.h>
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <vector>

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads)
// The test rewrites each `__shared__ Type name[..];` to this, as a section attribute is lost in templates.
#define SHARED(Type, name, extents) \
  static Type name extents;         \
  if (threads_started == 1 && poisoned != name) std::memset(poisoned = name, 0xff, sizeof name);

using std::max, std::min;
struct alignas(8) int2 {
  int x, y;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
struct alignas(16) float4 {
  float x, y, z, w;
};
static int2 make_int2(int x, int y) { return {x, y}; }
static uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }
static float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
static float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
static unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
static float half_to_float(unsigned short x) { return __builtin_bit_cast(_Float16, x); }
static unsigned short float_to_half(float x) { return __builtin_bit_cast(unsigned short, _Float16(x)); }

static struct {
  unsigned x;
} threadIdx, blockIdx, blockDim, gridDim;
static unsigned threads_started;
static void* poisoned;

enum State { kReady, kAtShuffle, kAtBarrier, kDone };

struct Fiber {
  jmp_buf resume;
  State state;
  float offered[2];
  unsigned shuffles;
  char stack[1 << 15];
};

static Fiber fibers[1024];
static jmp_buf scheduler;

// _longjmp rather than swapcontext, which makes a system call for each switch.
static void pause_at(State state) {
  fibers[threadIdx.x].state = state;
  if (!_setjmp(fibers[threadIdx.x].resume)) _longjmp(scheduler, 1);
}

static void __syncthreads() { pause_at(kAtBarrier); }

static float __shfl_xor_sync(unsigned, float x, int step) {
  const unsigned turn = fibers[threadIdx.x].shuffles++ % 2;
  fibers[threadIdx.x].offered[turn] = x;
  pause_at(kAtShuffle);
  return fibers[threadIdx.x ^ step].offered[turn];
}

#include KERNEL_SOURCE

static void (*kernel)(Problem);
static Problem argument;
static bool last_thread_first;
static thread_local int contexts_pushed;

static void fiber_main() {
  for (;;) {
    pause_at(kDone);
    ++threads_started;
    kernel(argument);
  }
}

static void create_fiber(Fiber& fiber) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = fiber.stack, .ss_size = sizeof fiber.stack};
  makecontext(&context, fiber_main, 0);
  if (!_setjmp(scheduler)) setcontext(&context);
}

static void resume(unsigned thread) {
  threadIdx.x = thread;
  if (!_setjmp(scheduler)) _longjmp(fibers[thread].resume, 1);
}

static bool all_at(State state, unsigned first, unsigned count) {
  return std::all_of(fibers + first, fibers + first + count,
                     [=](const Fiber& f) { return f.state == state; });
}

// A warp runs all the way to the next barrier before another starts. False if threads part ways at a
// barrier or shuffle, which is undefined on a GPU.
static bool run_block() {
  const unsigned threads = blockDim.x;
  threads_started = 0, poisoned = nullptr;
  for (unsigned i = 0; i < threads; ++i) fibers[i].shuffles = 0;
  do {
    for (unsigned i = 0; i < threads; i += 32) {
      const unsigned warp = last_thread_first ? threads - 32 - i : i;
      do {
        for (unsigned lane = 0; lane < 32; ++lane) resume(warp + (last_thread_first ? 31 - lane : lane));
      } while (all_at(kAtShuffle, warp, 32));
    }
  } while (all_at(kAtBarrier, 0, threads));
  return all_at(kDone, 0, threads);
}

enum Status { kSuccess, kInvalidValue, kInvalidContext = 201, kNotFound = 500, kLaunchFailed = 719 };

extern "C" {

void shim_set_order(int reversed) { last_thread_first = reversed; }
int shim_argument_size() { return sizeof(Problem); }

int cuInit(unsigned) { return kSuccess; }
int cuGetErrorString(int, const char** text) { return *text = "refused by the shim", kSuccess; }
int cuDeviceGet(int* device, int index) { return *device = index, index == 0 ? kSuccess : kInvalidValue; }
int cuDevicePrimaryCtxRetain(void** context, int) { return *context = fibers, kSuccess; }
int cuCtxPushCurrent_v2(void* context) {
  return context == fibers ? (++contexts_pushed, kSuccess) : kInvalidContext;
}
int cuCtxPopCurrent_v2(void**) { return contexts_pushed-- == 1 ? kSuccess : kInvalidContext; }

int cuModuleLoadData(void** module, const void*) {
  if (!contexts_pushed) return kInvalidContext;
  for (threadIdx.x = 0; threadIdx.x < 1024; ++threadIdx.x) create_fiber(fibers[threadIdx.x]);
  Dl_info self;
  dladdr(reinterpret_cast<void*>(&fiber_main), &self);
  return *module = dlopen(self.dli_fname, RTLD_NOW), kSuccess;
}

int cuModuleGetFunction(void** function, void* module, const char* name) {
  return (*function = dlsym(module, name)) ? kSuccess : kNotFound;
}

int cuLaunchKernel(void* function, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                   unsigned block_y, unsigned block_z, unsigned shared, void*, void** arguments,
                   void** extra) {
  if (!contexts_pushed) return kInvalidContext;
  if (!blocks || !threads || threads > 1024 || threads % 32) return kInvalidValue;
  if (grid_y * grid_z * block_y * block_z != 1 || shared || extra) return kInvalidValue;
  kernel = reinterpret_cast<void (*)(Problem)>(function);
  argument = *static_cast<Problem*>(arguments[0]);
  gridDim.x = blocks, blockDim.x = threads;
  for (unsigned i = 0; i < blocks; ++i) {
    blockIdx.x = last_thread_first ? blocks - 1 - i : i;
    if (!run_block()) return kLaunchFailed;
  }
  return kSuccess;
}
}
