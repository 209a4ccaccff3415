/* Prints the name of the first GPU, or fails. The scripts choose their driver by it. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    CUdevice device;
    char name[256];
    if (cuInit(0) != CUDA_SUCCESS || cuDeviceGet(&device, 0) != CUDA_SUCCESS ||
        cuDeviceGetName(name, sizeof name, device) != CUDA_SUCCESS) {
        return EXIT_FAILURE;
    }
    puts(name);
    return EXIT_SUCCESS;
}
