"""Does the way of asking matter, and what does each way cost?"""
