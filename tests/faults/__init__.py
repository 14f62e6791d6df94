import os

AS_ROOT = () if os.geteuid() == 0 else ("--map-root-user",)
NAMESPACES = ("unshare", *AS_ROOT, "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
