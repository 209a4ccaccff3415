# shellcheck shell=sh
# An Open MPI without CUDA support refuses to start if it is asked for it.
if [ -n "${_CONDA_COLL_GPU_SET_CUDA_SUPPORT-}" ]; then
    unset OMPI_MCA_opal_cuda_support _CONDA_COLL_GPU_SET_CUDA_SUPPORT
fi
