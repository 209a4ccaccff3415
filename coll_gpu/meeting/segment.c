#include "coll_gpu/meeting/segment.h"

#include "coll_gpu/memory/pulse.h"

char *coll_gpu_segment_open(coll_gpu_segment_t *segment, int member, int members, size_t bytes,
                            coll_gpu_heap_name_t *name)
{
    coll_gpu_heap_block_t *block = &segment->block;
    size_t header = coll_gpu_door_bytes(members);

    if (!(member == 0 ? coll_gpu_heap_create(header + bytes, name, block)
                      : coll_gpu_heap_join(header + bytes, name, block))) {
        return NULL;
    }
    coll_gpu_door_join(&segment->door, block->data, member, members,
                       members > 1 ? coll_gpu_pulse() : -1);
    return block->data + header;
}

void coll_gpu_segment_leave(coll_gpu_segment_t *segment)
{
    if (segment->block.data != NULL) {
        coll_gpu_door_quit(&segment->door);
        coll_gpu_heap_leave(&segment->block);
    }
}
