"""The kubelet API of the virtual nodes, through which logs, exec, attach and port-forward reach a delegate."""
