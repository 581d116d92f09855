"""Running a model beside its original, and measuring how close and how fast it is."""
