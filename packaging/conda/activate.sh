# shellcheck shell=sh
# conda-forge's Open MPI ships with its CUDA support off. A setting of the user's own stands.
# env_vars.d cannot do this, because it puts names in capitals.
if [ -z "${OMPI_MCA_opal_cuda_support+set}" ]; then
    export OMPI_MCA_opal_cuda_support=1 _CONDA_COLL_GPU_SET_CUDA_SUPPORT=1
fi
