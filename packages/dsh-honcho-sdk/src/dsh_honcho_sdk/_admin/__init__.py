"""Administration: the operations behind `Admin`. No model tool can reach them."""
