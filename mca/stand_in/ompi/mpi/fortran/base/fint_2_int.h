/*
 * Open MPI's op.h includes this header, which Open MPI does not install. The component never calls
 * the code that uses it, so it only has to compile. A real one, if there is one, is found first.
 */
#define OMPI_INT_2_FINT(value) ((MPI_Fint)(value))
#define OMPI_FINT_2_INT(value) ((int)(value))
