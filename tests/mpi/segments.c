#include "segments.h"

#include "check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>

/* The maps give a segment's id as its inode. */
int segments_count(pid_t maker)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char *line = NULL;
    size_t size = 0;
    int count = 0;
    CHECK(maps != NULL);
    while (getline(&line, &size, maps) > 0) {
        struct shmid_ds status;
        int inode_at = 0;
        if (strstr(line, " /SYSV") && sscanf(line, "%*s %*s %*s %*s %n", &inode_at) == 0) {
            const int id = (int)strtol(line + inode_at, NULL, 10);
            count += maker == ANY_MAKER ||
                     (shmctl(id, IPC_STAT, &status) == 0 && status.shm_cpid == maker);
        }
    }
    free(line);
    fclose(maps);
    return count;
}
