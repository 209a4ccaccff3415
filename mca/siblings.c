/*
 * Makes `--mca coll gpu` work. That flag is an include list, so Open MPI opens this component
 * alone; but host buffers, and calls that are staged, need the stock components. So this opens
 * them, and hands them to the framework to select, tune and close as usual.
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
    mca_base_framework_t *real = &ompi_coll_base_framework;

    if (!selected_alone(real->framework_selection)) {
        return OMPI_SUCCESS;
    }

    mca_base_framework_t scratch = *real;
    scratch.framework_selection = select_the_others();
    if (scratch.framework_selection == NULL) {
        return OMPI_ERR_OUT_OF_RESOURCE;
    }
    OBJ_CONSTRUCT(&scratch.framework_components, opal_list_t);
    OBJ_CONSTRUCT(&scratch.framework_failed_components, opal_list_t);

    int error = mca_base_framework_components_register(&scratch, MCA_BASE_REGISTER_DEFAULT);
    if (error == OMPI_SUCCESS) {
        error = mca_base_framework_components_open(&scratch, MCA_BASE_OPEN_DEFAULT);
    }
    /* At the head, which our caller's walk over the list has passed: they are open already. */
    opal_list_join(&real->framework_components, opal_list_get_first(&real->framework_components),
                   &scratch.framework_components);
    opal_list_join(&real->framework_failed_components,
                   opal_list_get_end(&real->framework_failed_components),
                   &scratch.framework_failed_components);
    OBJ_DESTRUCT(&scratch.framework_components);
    OBJ_DESTRUCT(&scratch.framework_failed_components);
    free(scratch.framework_selection);
    return error;
}
