"""The live stream: its protocol, its server, the viewer page and the receiver."""
