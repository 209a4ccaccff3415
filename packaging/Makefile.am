include_HEADERS = include/coll_gpu_half.h include/mpix_stream.h
pkgconfigdir = $(datadir)/pkgconfig
pkgconfig_DATA = packaging/coll-gpu.pc

# Outside Open MPI's own folders the component is found through the environment.
if NEEDS_ENVIRONMENT
environmentdir = $(pkgdatadir)
environment_DATA = packaging/env.sh
modulefiledir = $(datadir)/modulefiles
modulefile_DATA = packaging/coll-gpu

uninstall-hook:
	test ! -d "$(DESTDIR)$(environmentdir)" || rmdir --ignore-fail-on-non-empty "$(DESTDIR)$(environmentdir)"
endif

fill_in = $(MKDIR_P) $(@D) && sed -e 's|@bindir[@]|$(bindir)|' -e 's|@mandir[@]|$(mandir)|' \
    -e 's|@includedir[@]|$(includedir)|' -e 's|@pkgconfigdir[@]|$(pkgconfigdir)|' \
    -e 's|@componentdir[@]|$(componentdir)|' -e 's|@MPICC[@]|$(MPICC)|' -e 's|@VERSION[@]|$(VERSION)|'
packaging/env.sh: packaging/env.sh.in Makefile
	$(AM_V_GEN)$(fill_in) $(srcdir)/packaging/env.sh.in >$@
packaging/coll-gpu: packaging/modulefile.in Makefile
	$(AM_V_GEN)$(fill_in) $(srcdir)/packaging/modulefile.in >$@
packaging/coll-gpu.pc packaging/user/coll-gpu.pc: packaging/coll-gpu.pc.in Makefile
	$(AM_V_GEN)$(fill_in) $(srcdir)/packaging/coll-gpu.pc.in >$@
CLEANFILES += packaging/env.sh packaging/coll-gpu packaging/coll-gpu.pc packaging/user/coll-gpu.pc

# For this user alone, whatever configure was told.
.PHONY: install-user uninstall-user
for_user = prefix="$$HOME/.local" exec_prefix="$$HOME/.local" \
    bindir="$$HOME/.local/bin" mandir="$$HOME/.local/share/man" \
    includedir="$$HOME/.local/include" pkgconfigdir="$$HOME/.local/share/pkgconfig" \
    pkgconfig_DATA=packaging/user/coll-gpu.pc \
    componentdir="$$HOME/.openmpi/components" environment_DATA= modulefile_DATA=
install-user: all
	@rm -f packaging/user/coll-gpu.pc
	@$(MAKE) $(AM_MAKEFLAGS) $(for_user) install
	@echo "The component is in $$HOME/.openmpi/components, and the tools are in $$HOME/.local/bin."
uninstall-user:
	@$(MAKE) $(AM_MAKEFLAGS) $(for_user) uninstall

# Says what is wrong before anything is half installed. The variable hides the targets from
# Automake, which would drop its own rules for them.
.PHONY: writable-destination
install_steps = install-binPROGRAMS install-componentDATA
$(install_steps): writable-destination
writable-destination:
	@for dir in "$(DESTDIR)$(bindir)" "$(DESTDIR)$(componentdir)"; do \
	    case $$dir in *[[:blank:]]*) \
	        echo "Libtool cannot install in \"$$dir\", whose path has a blank." >&2; \
	        exit 1;; \
	    esac; \
	    $(MKDIR_P) "$$dir" 2>/dev/null && test -w "$$dir" || { \
	        echo "You cannot write to $$dir. Use sudo, or make install-user for yourself alone." >&2; \
	        exit 1; }; \
	done

EXTRA_DIST += \
    debian/changelog \
    debian/control \
    debian/copyright \
    debian/rules \
    debian/source/format \
    packaging/coll-gpu.pc.in \
    packaging/conda/activate.sh \
    packaging/conda/build.sh \
    packaging/conda/deactivate.sh \
    packaging/conda/recipe.yaml \
    packaging/conda/variants.yaml \
    packaging/env.sh.in \
    packaging/modulefile.in \
    packaging/spack_repo/coll_gpu/packages/coll_gpu/package.py \
    packaging/spack_repo/coll_gpu/repo.yaml
