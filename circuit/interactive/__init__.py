"""Pictures that change: the explorer's window, and the animation as gain rises."""
