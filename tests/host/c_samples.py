"""C and C++ hosts that launch `scale` correctly, each in another manner."""

KERNELS = """\
kernel void scale(global float *data, float factor, int count) {
    if (get_global_id(0) < count) data[get_global_id(0)] *= factor;
}
kernel void clear(global float *data) { data[get_global_id(0)] = 0; }
"""
MAKE = 'clCreateKernel(program, "scale", &error)'
SET = """
    clSetKernelArg(k, 0, sizeof(cl_mem), &data);
    clSetKernelArg(k, 1, sizeof(float), &factor);
    clSetKernelArg(k, 2, sizeof(int), &count);
"""
RUN = "clEnqueueNDRangeKernel(queue, k, 1, NULL, &size, NULL, 0, NULL, NULL);"
SET_CPP = "k.setArg(0, data); k.setArg(1, factor); k.setArg(2, count);"
RUN_CPP = "queue.enqueueNDRangeKernel(k, cl::NullRange, cl::NDRange(size), cl::NullRange);"


def c(body, before=""):
    return f"""#include <CL/cl.h>
{before}
int run(cl_command_queue queue, cl_program program, cl_mem data, float factor, int count, int mode)
{{
    cl_int error;
    size_t size = count;
    {body}
    return 0;
}}
"""


def cpp(body, before=""):
    return f"""#include <CL/opencl.hpp>
{before}
void run(cl::CommandQueue &queue, cl::Program program, const cl::Buffer &data, float factor,
         int count, int mode) {{
    const size_t size = count;
    {body}
}}
"""


# Each is C and C++ alike.
C = {
    "plain": c(f"cl_kernel k = {MAKE}; {SET} {RUN}"),
    "counted": c(f"""cl_kernel k = {MAKE}; cl_uint i = 0;
        error = clSetKernelArg(k, i++, sizeof data, &data);
        error |= clSetKernelArg(k, i++, sizeof(factor), (void *) &factor);
        error |= clSetKernelArg(k, i, sizeof(count), &count);
        if (error != CL_SUCCESS) return error;
        {RUN}"""),
    "check macro": c(
        f"cl_kernel k; CHECK((k = {MAKE}, error)); {SET} CHECK({RUN[:-1]})",
        '#define CHECK(x) { cl_int e = (x); if (e) { puts(#x); exit(1); } }',
    ),
    "check macro of a missing header": c(
        f"cl_kernel k = {MAKE}; OK_OR_DIE(error); {SET} OK_OR_DIE({RUN[:-1]});"
    ),
    "macro that takes a type": c(
        f"""cl_kernel k = {MAKE}; int n = 0;
        ARG(cl_mem, data); ARG(float, factor); ARG(int, count); {RUN} fail:""",
        "#define ARG(T, x) if (clSetKernelArg(k, n++, sizeof(T), &x)) goto fail",
    ),
    "macro that takes the function": c(
        f"""cl_kernel k = {MAKE};
        CALL(clSetKernelArg, k, 0, sizeof data, &data); CALL(clSetKernelArg, k, 1, 4, &factor);
        CALL(clSetKernelArg, k, 2, 4, &count); {RUN}""",
        "#define CALL(f, ...) do { if (table->f(__VA_ARGS__)) return -1; } while (0)",
    ),
    "prefixed": c(f"cl_kernel k = my_{MAKE}; {SET.replace(' cl', ' my_cl')} my_{RUN}"),
    "variadic": c(
        f"""cl_kernel k = {MAKE};
        bind(k, sizeof data, &data, sizeof factor, &factor, sizeof count, &count, 0); {RUN}""",
        """static void bind(cl_kernel k, ...) {
            va_list list; size_t size; int i = 0;
            va_start(list, k);
            while ((size = va_arg(list, size_t)) != 0)
                clSetKernelArg(k, i++, size, va_arg(list, void *));
            va_end(list);
        }""",
    ),
    "variadic with no body": c(f"""cl_kernel k = {MAKE};
        set_kernel_args(k, sizeof data, &data, 4, &factor, sizeof count, &count, NULL); {RUN}"""),
    "wrappers with no bodies, and markers": c(
        """int k = gpu_create_kernel(3, "scale");
        gpu_set_kernel_args(mode, k, 0, A(data), A(factor), END);
        gpu_set_kernel_args(mode, k, 2, A(count), END);
        gpu_enqueue_kernel(mode, k, &size);""",
        "#define A(x) 77, sizeof(x), &x\n#define END 77, SIZE_MAX, NULL",
    ),
    "list of names": c(
        f"""const char *names[] = {{"clear", "scale", NULL}};
        if (!built) built = my_cl_build(k_cl_source, names);
        {(SET + RUN).replace("k,", "built->kernel[1],")}""",
        '#include "generated/k.cl.h"\nstatic Built *built = NULL;',
    ),
    "list of names, by an unknown index": c(
        f"""const char *names[] = {{"clear", "scale", NULL}};
        cl_kernel k = my_cl_build(k_cl_source, names)->kernel[mode];
        if (mode) {{ {SET} }} else clSetKernelArg(k, 0, sizeof data, &data);
        {RUN}""",
        '#include "generated/k.cl.h"',
    ),
    "table of arguments": c(
        f"""cl_kernel k = {MAKE};
        struct arg all[] = {{{{sizeof data, &data}}, {{4, &factor}}, {{.size = 4, .at = &count}}}};
        for (unsigned i = 0; i < sizeof all / sizeof all[0]; i++)
            clSetKernelArg(k, i, all[i].size, all[i].at);
        {RUN}""",
        "struct arg { size_t size; const void *at; };",
    ),
    "member": c(
        f"cl_kernel k = gpu->scale; {SET} {RUN}",
        f"""struct gpu {{ cl_kernel scale; }} *gpu;
        void init(struct gpu *self, cl_program program) {{ self->scale = {MAKE}; }}""",
    ),
    "array that a loop fills": c(
        f"cl_kernel k = kernels[SCALE]; {SET} {RUN}",
        """enum { CLEAR, SCALE, KERNELS };
        static const char *const names[KERNELS] = {"clear", "scale"};
        static cl_kernel kernels[KERNELS];
        void init(cl_program p) {
            for (int i = 0; i < KERNELS; ++i) kernels[i] = clCreateKernel(p, names[i], NULL);
        }""",
    ),
    "set in two functions": c(
        f"clSetKernelArg(k, 2, sizeof count, &count); {RUN}",
        f"""static cl_kernel k;
        void init(cl_program program, cl_mem data, float factor) {{
            k = {MAKE};
            clSetKernelArg(k, 0, sizeof data, &data); clSetKernelArg(k, 1, 4, &factor);
        }}""",
    ),
    "chosen by a flag": c(f"""cl_kernel k; int clears = 0;
        if (mode > 2) {{ k = clCreateKernel(program, "clear", &error); clears = 1; }}
        else k = {MAKE};
        if (clears) clSetKernelArg(k, 0, sizeof data, &data); else {{ {SET} }}
        {RUN}"""),
    "chosen by a switch": c(f"""const char *name;
        switch (mode) {{ case 0: case 1: name = "clear"; break; case 2: name = "scale"; }}
        cl_kernel k = clCreateKernel(program, name, &error);
        if (mode == 0 || mode == 1) {{ clSetKernelArg(k, 0, sizeof data, &data); {RUN} }}
        else {{ {SET} {RUN} }}"""),
    "chosen by the build": c(f"""
#ifdef ONLY_CLEAR
        cl_kernel k = clCreateKernel(program, "clear", &error);
        clSetKernelArg(k, 0, sizeof data, &data);
#else
        cl_kernel k = {MAKE}; {SET}
#endif
        {RUN}"""),
    "under a build's switch": f"#ifdef HAVE_GPU\n{c(f'cl_kernel k = {MAKE}; {SET} {RUN}')}#endif",
    "in loops": c(f"""cl_kernel k = {MAKE};
        for (int y = 0; y < mode; y++) do {{ if (y % 2) continue; {SET} {RUN} }} while (go());"""),
    "made name": c(f"""char name[32]; sprintf(name, "%s%s", "sca", "le");
        cl_kernel k = clCreateKernel(program, name, &error); {SET} {RUN}"""),
    "helper that is given the file": c(
        f'cl_kernel k = resources_get_kernel(resources, "k.cl", "scale", NULL); {SET} {RUN}'
    ),
    "unknown macros around it": c(
        f"float *v = g_new(float, 4); rows(y) {{ v[y] = 0; }} cl_kernel k = {MAKE}; {SET} {RUN}",
        'BEGIN_DECLS\nproperty(value, _("Value"), 1.0)\n',
    ),
}  # fmt: skip

CPP = {
    "setArg": cpp(f'cl::Kernel k(program, "scale"); {SET_CPP} {RUN_CPP}'),
    "functor": cpp("""auto scale = cl::KernelFunctor<cl::Buffer, float, int>(program, "scale");
        scale(cl::EnqueueArgs(queue, cl::NDRange(size)), data, 2, size);"""),
    "using": cpp(
        f'Kernel k{{program, "scale"}}; {SET_CPP} {RUN_CPP.replace("cl::", "")}',
        "using namespace cl;",
    ),
    "smart pointer": cpp(f"""auto p = std::make_unique<cl::Kernel>(program, "scale");
        p->setArg(0, data); p->setArg(1, factor); p->setArg<int>(2, size);
        cl::Kernel &k = *p; {RUN_CPP}"""),
    "fold": cpp(
        f'cl::Kernel k(program, "scale"); bind(k, data, factor, count); {RUN_CPP}',
        """template <class... A> void bind(cl::Kernel &k, A &&...all) {
            cl_uint i = 0;
            (k.setArg(i++, std::forward<A>(all)), ...);
        }""",
    ),
    "recursive template": cpp(
        f"cl_int error; cl_kernel k = {MAKE}; bind(k, 0, data(), factor, count); {RUN}",
        """inline void bind(cl_kernel, int) {}
        template <typename T, typename... More>
        void bind(cl_kernel k, int at, const T &first, const More &...more) {
            clSetKernelArg(k, at, sizeof(T), &first);
            bind(k, at + 1, more...);
        }""",
    ),
    "lambda": cpp(f"""cl::Kernel k(program, "scale"); int at = 0;
        auto add = [&](auto value) {{ k.setArg(at++, value); }};
        add(data); add(factor); add(count); {RUN_CPP}"""),
    "class": """#include <CL/opencl.hpp>
        namespace app {
        class Scaler {
          public:
            explicit Scaler(cl::Program program) : k(program, "scale") {}
            void apply(cl::Buffer data, float factor, int count);
          private:
            cl::Kernel k;
            cl::CommandQueue queue;
        };
        void Scaler::apply(cl::Buffer data, float factor, int count) {
            size_t size = count;
            try { """ + SET_CPP + RUN_CPP + """ } catch (const cl::Error &) { throw; }
        }
        }""",
    "class of another file": f"""#include "scaler.hpp"
        void Scaler::init() {{ state->k = cl::Kernel(program, "scale"); }}
        void Scaler::apply(float factor, int count) {{
            auto &k = state->k; {SET_CPP} {RUN_CPP}
        }}""",
    "wrapper class": cpp(
        'Call(program, "scale").in(data).in(factor).in(count).go(queue, size);',
        f"""struct Call {{
            cl::Kernel k;
            int next = 0;
            Call(cl::Program &p, const std::string &name) {{ k = cl::Kernel(p, name.c_str()); }}
            template <class T> Call &in(const T &value) {{ k.setArg(next++, value); return *this; }}
            void go(cl::CommandQueue &queue, size_t size) {{ {RUN_CPP} }}
        }};""",
    ),
    "hash table": cpp(
        f"cl_kernel k = (cl_kernel) lookup(table, mode); {SET} {RUN}",
        """void init(cl_program p) {
            for (int i = 0; i < 2; i++) insert(table, i, clCreateKernel(p, "scale", NULL));
        }""",
    ),
    "map": cpp(
        f'cl::Kernel k = kernels["scale"]; {SET_CPP} {RUN_CPP}',
        """std::map<std::string, cl::Kernel> kernels;
        void init(cl::Program p) {
            for (auto name : {"clear", "scale"}) kernels[name] = cl::Kernel(p, name);
        }""",
    ),
    "comparisons that look like a template": cpp(f"""const int code = 0;
        if (code < -48 && code > -53) return;
        cl::Kernel k(program, "scale"); {SET_CPP} {RUN_CPP}"""),
}  # fmt: skip

HOSTS = {
    **{f"{title}.c": text for title, text in C.items()},
    **{f"{title}.cpp": text for title, text in (C | CPP).items()},
}
