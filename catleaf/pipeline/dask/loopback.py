"""Keeping a local cluster off the network.

Dask and xgboost's tracker listen where they are told to. But each boosting worker also opens a port of xgboost's
on every interface, which no setting changes, and any connection to it ends the worker.
"""

import socket
from contextlib import suppress
from typing import Any

import psutil
from xgboost.callback import TrainingCallback


class LoopbackOnly(TrainingCallback):
    """Tie that port to the loopback device before the first tree, where the system allows it, as Linux does."""

    def before_training(self, model: Any) -> Any:
        for connection in psutil.Process().net_connections("tcp4") if hasattr(socket, "SO_BINDTODEVICE") else []:
            if connection.status == psutil.CONN_LISTEN and connection.laddr.ip == "0.0.0.0":
                with suppress(OSError), socket.fromfd(connection.fd, socket.AF_INET, socket.SOCK_STREAM) as listener:
                    listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        return model
