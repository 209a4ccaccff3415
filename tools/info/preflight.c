#include "preflight.h"

#include "../bench/fail.h"
#include "notes.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define FILE_NAME "mca_coll_gpu"
#define PREFIX "coll/gpu: "

typedef enum verdict {
    CRASHED, /* the child did not get to its end */
    MISSING,
    OTHER_VERSION,
    OTHER_OPEN_MPI,
    BAD_PARAMETER,
    SOUND
} verdict_t;

/* What the child leaves for its parent. MPI_T does not bound the strings that it writes. */
typedef struct findings {
    verdict_t verdict;
    int built_for[3];
    char file[PATH_MAX];
    char selection[1 << 17];
    char search_path[1 << 17];
} findings_t;

static int match_file(struct dl_phdr_info *object, size_t size, void *file)
{
    (void)size;
    if (!strstr(object->dlpi_name, "/" FILE_NAME ".so")) {
        return 0;
    }
    *(const char **)file = object->dlpi_name;
    return 1;
}

static const char *loaded_file(void)
{
    const char *file = NULL;
    dl_iterate_phdr(match_file, &file);
    return file;
}

const mca_coll_gpu_inquiry_t *info_loaded_component(void)
{
    const char *file = loaded_file();
    /* Never closed, as the component is never unloaded. */
    void *library = file ? dlopen(file, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    return library ? dlsym(library, "mca_coll_gpu_inquiry") : NULL;
}

static void read_variable(const char *name, char *value)
{
    MPI_T_cvar_handle handle;
    int index, length;
    if (MPI_T_cvar_get_index(name, &index) == MPI_SUCCESS &&
        MPI_T_cvar_handle_alloc(index, NULL, &handle, &length) == MPI_SUCCESS) {
        MPI_T_cvar_read(handle, value);
        MPI_T_cvar_handle_free(&handle);
    }
}

static verdict_t examine(findings_t *findings)
{
    static const int version[] = {COLL_GPU_MAJOR, COLL_GPU_MINOR, COLL_GPU_RELEASE};
    int provided, index;

    unsetenv("PMIX_RANK"); /* or only rank 0 would say what differs */
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    read_variable("coll", findings->selection);
    read_variable("mca_base_component_path", findings->search_path);
    const char *file = loaded_file();
    if (!file || MPI_T_cvar_get_index("coll_gpu_priority", &index) != MPI_SUCCESS) {
        return MISSING;
    }
    snprintf(findings->file, sizeof findings->file, "%s", file);

    const mca_coll_gpu_inquiry_t *component = info_loaded_component();
    if (!component || memcmp(component->version, version, sizeof version) != 0) {
        return OTHER_VERSION;
    }
    memcpy(findings->built_for, component->built_for, sizeof findings->built_for);
    if (!component->check_abi()) {
        return OTHER_OPEN_MPI;
    }
    return component->read_parameters(0) ? SOUND : BAD_PARAMETER;
}

/* The component's messages have their remedies. Open MPI's, on a file that fails to load, not. */
static int note_messages(FILE *messages)
{
    char *line = NULL;
    size_t size = 0;
    int count = 0;

    rewind(messages);
    while (getline(&line, &size, messages) > 0) {
        const char *failure = strstr(line, "unable to open " FILE_NAME);
        line[strcspn(line, "\n")] = '\0';
        if (strncmp(line, PREFIX, strlen(PREFIX)) == 0) {
            info_note(INFO_PROBLEM, "%s", line);
            count++;
        } else if (failure) {
            info_note(INFO_PROBLEM, "Open MPI is %s. Build coll/gpu again for this installation.",
                      failure);
            count++;
        }
    }
    free(line);
    return count;
}

static void note_findings(const findings_t *findings, FILE *messages)
{
    const int *built_for = findings->built_for;
    bool explained = note_messages(messages) > 0;

    if (findings->verdict >= OTHER_OPEN_MPI) {
        info_note(INFO_COMPONENT, "%s, built for Open MPI v%d.%d.%d: the ABI %s", findings->file,
                  built_for[0], built_for[1], built_for[2],
                  findings->verdict == OTHER_OPEN_MPI ? "differs" : "matches");
        return;
    }
    info_note(INFO_COMPONENT, "%s", *findings->file ? findings->file : "not loaded");
    if (findings->verdict == CRASHED) {
        info_note(INFO_PROBLEM, "Open MPI crashes as it loads its components. Run ompi_info to see "
                                "where, and build that component again.");
    } else if (findings->verdict == OTHER_VERSION) {
        info_note(INFO_PROBLEM, "The component is not of this tool's version, " PACKAGE_VERSION
                                ". Remove it, or use the coll-gpu-info that came with it.");
    } else if (!explained) {
        info_note(INFO_PROBLEM,
                  "Open MPI finds no " FILE_NAME ".so in %.700s. Install it there, or set "
                  "OMPI_MCA_opal_mca_base_component_path=ITS_FOLDER:SYSTEM_DEFAULT.",
                  findings->search_path);
    }
}

const char *info_preflight(void)
{
    /* Stays mapped, for the selection. */
    findings_t *findings =
        mmap(NULL, sizeof *findings, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    FILE *messages = fdopen(memfd_create("messages", 0), "r");
    pid_t child = findings != MAP_FAILED && messages ? fork() : -1;

    if (child < 0) {
        bench_fail(BENCH_EXIT_FAILED, "cannot start a process: %s", strerror(errno));
    }
    if (child == 0) {
        dup2(fileno(messages), STDERR_FILENO);
        findings->verdict = examine(findings);
        _exit(0);
    }
    waitpid(child, NULL, 0);
    note_findings(findings, messages);
    fclose(messages);
    if (findings->verdict != SOUND) {
        setenv("OMPI_MCA_coll", "^gpu", 1);
        return NULL;
    }
    return findings->selection;
}
