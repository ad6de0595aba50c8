"""What runs inside a recorded Python process, beside pyopencl.

That process has its own interpreter and packages. So nothing here imports the rest of clcheck, and
all of it must run on Python 3.8.
"""
