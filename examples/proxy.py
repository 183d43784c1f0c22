"""Gathers several daemons' events at one address: python proxy.py LISTEN_ADDR DAEMON_ADDR...

It has no keys, so keep every address on loopback.
"""

import sys

import zmq

context = zmq.Context()
daemons, subscribers = context.socket(zmq.XSUB), context.socket(zmq.XPUB)
subscribers.xpub_verbose = True  # Each daemon then greets each new subscriber with its status.
subscribers.bind(sys.argv[1])
for address in sys.argv[2:]:
    daemons.connect(address)
zmq.proxy(daemons, subscribers)
