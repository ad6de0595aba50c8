"""Uses much of pyopencl. Tests find a line by the word in its comment."""

import contextlib

import numpy as np
import pyopencl as cl
import pyopencl.array

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue, second = cl.CommandQueue(context), cl.CommandQueue(context)
flags = cl.mem_flags
with open("kernels.cl") as file:
    program = cl.Program(context, file.read()).build(options=["-D", "UNUSED=1"])
fill, reverse = program.fill, program.reverse

doubles = cl.Buffer(context, flags.COPY_HOST_PTR | flags.READ_WRITE, hostbuf=np.zeros((2, 8)))
for _ in range(5):
    reverse(queue, (2,), (8,), doubles, cl.LocalMemory(32), g_times_l=True)  # doubles

array = cl.array.zeros(queue, 16, np.int32)
count = np.int32(3)
event = fill(queue, (16,), None, array.data, count)  # typed
fill(second, (16,), None, array.data, np.int32(4), wait_for=[event]).wait()

plain = cl.Buffer(context, flags.READ_WRITE, 2048)
cl.enqueue_copy(queue, plain, np.zeros(4, np.int32))
fill.set_scalar_arg_dtypes([None, np.int32])
fill(queue, (8,), None, plain[1024:1088], 5, global_offset=(8,))
cl.enqueue_copy(queue, np.empty(16, np.int32), plain)

view, _ = cl.enqueue_map_buffer(queue, plain, cl.map_flags.READ, 0, (512,), np.int32)
fill(queue, (16,), None, plain, 6).wait()  # mapped
del view
fill(queue, (16,), None, plain, 7)

with contextlib.suppress(cl.LogicError):
    fill(queue, (16,), (5,), plain, 8)  # indivisible
with contextlib.suppress(TypeError):
    reverse(queue, (16,), None, plain)  # too few
with contextlib.suppress(AttributeError):
    program.fil  # noqa: B018  # misspelt
queue.finish()
