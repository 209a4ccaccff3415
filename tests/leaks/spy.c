#include "spy.h"

#include "coll_gpu/plan/mailbox.h"
#include "coll_gpu/util.h"

#include <cuda.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <unistd.h>

/* cuda.h renames many calls to a versioned symbol; this spells the name after that. */
#define SYMBOL_OF(name) #name
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a name */
#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, SYMBOL_OF(name)))
#define FROM_COMPONENT is_in_component(__builtin_return_address(0))

spy_t spy;

/* The reaper may close a mapping just before a reset, and count that after it. */
static atomic_int resets;
static long spans; /* the mappings that outlast a reset */
static pthread_mutex_t reset_lock = PTHREAD_MUTEX_INITIALIZER;

static bool is_in_component(const void *code)
{
    Dl_info info;
    return dladdr(code, &info) && strstr(info.dli_fname, "mca_coll_gpu") != NULL;
}

static bool refuses(resource_t resource)
{
    const bool lacking = spy.lacking == resource;
    spy.refusals += lacking;
    return lacking;
}

spy_place_t spy_place_of(unsigned long long address)
{
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                        CU_POINTER_ATTRIBUTE_IS_MANAGED};
    unsigned type = 0;
    unsigned managed = 0;
    cuPointerGetAttributes(2, attributes, (void *[]){&type, &managed}, address);
    if (managed || type == 0) {
        return managed ? IN_MANAGED : IN_PAGEABLE;
    }
    return type == CU_MEMORYTYPE_HOST ? IN_PINNED : IN_DEVICE;
}

void *dlopen(const char *file, int mode)
{
    const bool driver = file && strcmp(file, "libcuda.so.1") == 0 && FROM_COMPONENT;
    return REAL(dlopen)(driver ? NULL : file, mode);
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *pdptr, CUipcMemHandle handle, unsigned Flags)
{
    const CUresult result = REAL(cuIpcOpenMemHandle)(pdptr, handle, Flags);
    if (result == CUDA_SUCCESS && FROM_COMPONENT) {
        spy.opens++;
        spy.mappings++;
        if (spy.job_mappings) {
            atomic_fetch_add(spy.job_mappings, 1);
        }
    }
    return result;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr dptr)
{
    const int resets_before = resets;
    const CUresult result = REAL(cuIpcCloseMemHandle)(dptr);
    if (spy.job_mappings) {
        usleep(2000);
        atomic_fetch_sub(spy.job_mappings, 1);
    }
    pthread_mutex_lock(&reset_lock);
    spy.mappings -= result == CUDA_SUCCESS && FROM_COMPONENT && resets == resets_before;
    pthread_mutex_unlock(&reset_lock);
    return result;
}

static void count_span(int change)
{
    pthread_mutex_lock(&reset_lock);
    spy.mappings += change;
    spans += change;
    pthread_mutex_unlock(&reset_lock);
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags)
{
    const CUresult result = REAL(cuMemAddressReserve)(ptr, size, alignment, addr, flags);
    if (result == CUDA_SUCCESS && FROM_COMPONENT) {
        spy.opens++;
        count_span(1);
    }
    return result;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size)
{
    const CUresult result = REAL(cuMemAddressFree)(ptr, size);
    if (result == CUDA_SUCCESS && FROM_COMPONENT) {
        count_span(-1);
    }
    return result;
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size)
{
    if (spy.before_free) {
        spy.before_free((void *)ptr, size);
    }
    return REAL(cuMemUnmap)(ptr, size);
}

CUresult cuMemExportToShareableHandle(void *shareableHandle, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType handleType,
                                      unsigned long long flags)
{
    return FROM_COMPONENT && refuses(OWN_PIECE)
               ? CUDA_ERROR_OPERATING_SYSTEM
               : REAL(cuMemExportToShareableHandle)(shareableHandle, handle, handleType, flags);
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count)
{
    return FROM_COMPONENT && refuses(PEERS_PIECE) ? CUDA_ERROR_INVALID_DEVICE
                                                  : REAL(cuMemSetAccess)(ptr, size, desc, count);
}

/* The component's listener does not block, and its other sockets do. */
int socket(int domain, int type, int protocol)
{
    if (FROM_COMPONENT && refuses(type & SOCK_NONBLOCK ? OWN_SOCKET : PEERS_SOCKET)) {
        errno = EMFILE;
        return -1;
    }
    return REAL(socket)(domain, type, protocol);
}

int getsockopt(int fd, int level, int optname, void *optval, socklen_t *optlen)
{
    const int result = REAL(getsockopt)(fd, level, optname, optval, optlen);
    if (FROM_COMPONENT && optname == SO_PEERCRED &&
        refuses(gettid() == getpid() ? OWN_TRUST : PEERS_TRUST)) {
        ((struct ucred *)optval)->uid++;
    }
    return result;
}

void spy_forget_context(void)
{
    pthread_mutex_lock(&reset_lock);
    resets++;
    spy.mappings = spans;
    spy.device_bytes = spy.managed_bytes = spy.pinned_regions = 0;
    pthread_mutex_unlock(&reset_lock);
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    spy.pushes += FROM_COMPONENT && gettid() == getpid();
    return REAL(cuCtxPushCurrent)(ctx);
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    const bool watched = FROM_COMPONENT;
    const CUresult result = watched && refuses(DEVICE_MEMORY) ? CUDA_ERROR_OUT_OF_MEMORY
                                                              : REAL(cuMemAlloc)(dptr, bytesize);
    if (result == CUDA_SUCCESS && watched) {
        spy.device_bytes += (long)bytesize;
        const long bytes = spy.device_bytes;
        spy.most_device_bytes = bytes > spy.most_device_bytes ? bytes : spy.most_device_bytes;
    }
    return result;
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    atomic_long *held = spy_place_of(dptr) == IN_MANAGED ? &spy.managed_bytes : &spy.device_bytes;
    size_t bytes = 0;
    if (FROM_COMPONENT) {
        cuMemGetAddressRange(NULL, &bytes, dptr);
    }
    if (spy.before_free) {
        spy.before_free((void *)dptr, 1);
    }
    const CUresult result = REAL(cuMemFree)(dptr);
    *held -= result == CUDA_SUCCESS ? (long)bytes : 0;
    return result;
}

/* By this call the component has the driver load a function. */
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, CUfunction func, int blockSize,
                                                     size_t dynamicSMemSize)
{
    /* Not the first of a set, so that the component has to recover from half a load. */
    static int loads;
    return FROM_COMPONENT && loads++ > 0 && refuses(MEMORY_FOR_KERNELS)
               ? CUDA_ERROR_OUT_OF_MEMORY
               : REAL(cuOccupancyMaxActiveBlocksPerMultiprocessor)(numBlocks, func, blockSize,
                                                                   dynamicSMemSize);
}

CUresult cuMemHostRegister(void *p, size_t bytesize, unsigned Flags)
{
    const bool watched = FROM_COMPONENT;
    const CUresult result = watched && refuses(PINNED_MEMORY)
                                ? CUDA_ERROR_OUT_OF_MEMORY
                                : REAL(cuMemHostRegister)(p, bytesize, Flags);
    if (result == CUDA_SUCCESS && watched) {
        spy.pinned_regions++;
        if (bytesize != coll_gpu_round_up(sizeof(coll_gpu_mailbox_t), getpagesize())) {
            spy.last_pinned_bytes = (long)bytesize;
        }
    }
    return result;
}

CUresult cuMemHostUnregister(void *p)
{
    const CUresult result = REAL(cuMemHostUnregister)(p);
    spy.pinned_regions -= result == CUDA_SUCCESS && FROM_COMPONENT;
    return result;
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned flags)
{
    const CUresult result = REAL(cuMemAllocManaged)(dptr, bytesize, flags);
    spy.managed_bytes += result == CUDA_SUCCESS && FROM_COMPONENT ? (long)bytesize : 0;
    return result;
}

static void watch_copy(CUdeviceptr to, CUdeviceptr from, atomic_long *uploads)
{
    const spy_place_t source = spy_place_of(from);
    const spy_place_t target = spy_place_of(to);
    spy.copies++;
    spy.host_copies += source <= IN_PINNED || target <= IN_PINNED;
    spy.managed_copies += source == IN_MANAGED || target == IN_MANAGED;
    *uploads += source <= IN_PINNED && target > IN_PINNED;
    spy.last_upload = source == IN_PAGEABLE ? to : spy.last_upload;
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream)
{
    if (FROM_COMPONENT) {
        watch_copy(dst, src, &spy.plain_uploads);
    }
    return REAL(cuMemcpyAsync)(dst, src, ByteCount, hStream);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *pCopy, CUstream hStream)
{
    if (FROM_COMPONENT) {
        watch_copy(pCopy->dstDevice, pCopy->srcDevice,
                   pCopy->Height == 2 ? &spy.two_row_uploads : &spy.plain_uploads);
    }
    return REAL(cuMemcpy2DAsync)(pCopy, hStream);
}

/* The component launches each kernel as a graph. */
CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
    spy.kernels += FROM_COMPONENT;
    if (spy.before_launch && FROM_COMPONENT) {
        spy.before_launch(hStream);
    }
    return REAL(cuGraphLaunch)(hGraphExec, hStream);
}

int shmget(key_t key, size_t size, int shmflg)
{
    const bool watched = FROM_COMPONENT;
    if (watched && refuses(NEW_SEGMENT)) {
        errno = ENOSPC;
        return -1;
    }
    const int id = REAL(shmget)(key, size, shmflg);
    if (id >= 0 && watched) {
        const int index = spy.created++;
        if (index < SPY_SEGMENT_IDS) {
            spy.created_id[index] = id;
        }
    }
    return id;
}

static bool is_latest_created(int id)
{
    return spy.created > 0 && spy.created <= SPY_SEGMENT_IDS &&
           spy.created_id[spy.created - 1] == id;
}

void *shmat(int shmid, const void *shmaddr, int shmflg)
{
    const bool watched = FROM_COMPONENT;
    if (watched && !is_latest_created(shmid) && refuses(PEERS_SEGMENT)) {
        errno = ENOMEM;
        return (void *)-1;
    }
    void *base = REAL(shmat)(shmid, shmaddr, shmflg);
    spy.segments += base != (void *)-1 && watched;
    return base;
}

int shmdt(const void *shmaddr)
{
    const int result = REAL(shmdt)(shmaddr);
    spy.segments -= result == 0 && FROM_COMPONENT;
    return result;
}
