#include "coll_gpu/services.h"

coll_gpu_services_t coll_gpu_services;
