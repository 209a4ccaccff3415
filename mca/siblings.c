/*
 * Makes `--mca coll gpu` work. That flag is an include list, so Open MPI opens this component
 * alone; but host buffers, and calls that are staged, need the stock components. So this has the
 * framework open them too, and it then selects, tunes and closes them as usual.
 *
 * This must work in an Open MPI whose objects are not laid out as we expect, so it touches no list.
 */
#include "mca/coll_gpu.h"

#include <ompi/mca/coll/base/base.h>
#include <opal/util/argv.h>

#include <ctype.h>

/* Whether the selection names this component and no other. */
static bool selected_alone(const char *selection)
{
    const char *name = mca_coll_gpu_component.collm_version.mca_component_name;
    char **names = opal_argv_split(selection, ',');
    bool alone = names != NULL;

    for (int i = 0; alone && names[i] != NULL; i++) {
        alone = strcmp(names[i], name) == 0;
    }
    opal_argv_free(names);
    return alone;
}

/* Takes "HAN, sm", "^han,sm" and "han, sm" alike. */
static char *select_the_others(void)
{
    char *selection = NULL;

    if (asprintf(&selection, "^gpu,%s", mca_coll_gpu_exclude ? mca_coll_gpu_exclude : "") < 0) {
        return NULL;
    }
    for (char *c = selection + 1; *c != '\0'; c++) {
        *c = (char)(strchr("^\"' \t\r", *c) != NULL ? ',' : tolower((unsigned char)*c));
    }
    return selection;
}

int mca_coll_gpu_open_siblings(void)
{
    mca_base_framework_t *framework = &ompi_coll_base_framework;
    char *selection = framework->framework_selection;

    if (!selected_alone(selection)) {
        return OMPI_SUCCESS;
    }
    framework->framework_selection = select_the_others();
    int error = framework->framework_selection != NULL
                    ? mca_base_framework_components_register(framework, MCA_BASE_REGISTER_DEFAULT)
                    : OMPI_ERR_OUT_OF_RESOURCE;
    free(framework->framework_selection);

    /* Our caller has already seen its list end with this component, so it opens none again. */
    if (error == OMPI_SUCCESS) {
        framework->framework_selection = NULL;
        error = mca_base_framework_components_open(framework, MCA_BASE_OPEN_DEFAULT);
    }
    framework->framework_selection = selection;
    return error;
}
