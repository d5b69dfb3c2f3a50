"""RPC mode: pi 1.10's commands on stdin, and responses, events and questions on stdout."""
