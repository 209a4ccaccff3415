/*
 * The module of the default policy.
 */
#include "coll_gpu/kernels/concurrent.cuh"
#include "coll_gpu/kernels/early.cuh"

namespace coll_gpu
{
template <class Strategy>
using Fetcher = Direct<GlobalMemory>;
using Blocks = Grid;

#define X COLL_GPU_DEFINE_KERNEL
COLL_GPU_DEFAULT_KERNELS
#undef X

#define X COLL_GPU_DEFINE_CONCURRENT_KERNEL
COLL_GPU_CONCURRENT_KERNELS
#undef X

#define X COLL_GPU_DEFINE_PACKET_KERNEL
COLL_GPU_PACKET_KERNELS
#undef X

#define X COLL_GPU_DEFINE_EARLY_KERNEL
COLL_GPU_EARLY_KERNELS
#undef X

} // namespace coll_gpu
