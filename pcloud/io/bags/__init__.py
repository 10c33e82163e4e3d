"""ROS 1 and ROS 2 bags and MCAP files. They need the extra `ros`, and no installation of ROS."""

from pcloud.io.bags.bag import Bag, open_bag
from pcloud.io.bags.images import Camera
from pcloud.io.bags.messages import Topic
from pcloud.io.bags.takes import Take

__all__ = ["Bag", "Camera", "Take", "Topic", "open_bag"]
