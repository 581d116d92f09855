"""`compare`: how two models differ, in content and in results."""
