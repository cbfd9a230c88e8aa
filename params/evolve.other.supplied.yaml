# A user's own extractor may be pretrained, so it gets the numbers as they are.
rescale: false
