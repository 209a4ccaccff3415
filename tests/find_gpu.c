/*
 * Prints the name of the first GPU, or fails. The scripts choose their driver by it. With --mps it
 * prints nothing, and fails unless that GPU is under MPS.
 */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    CUdevice device;
    char name[256];
    if (cuInit(0) != CUDA_SUCCESS || cuDeviceGet(&device, 0) != CUDA_SUCCESS ||
        cuDeviceGetName(name, sizeof name, device) != CUDA_SUCCESS) {
        return EXIT_FAILURE;
    }
    if (argc > 1 && strcmp(argv[1], "--mps") == 0) {
        int under_mps = 0;
        cuDeviceGetAttribute(&under_mps, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, device);
        return under_mps ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    puts(name);
    return EXIT_SUCCESS;
}
