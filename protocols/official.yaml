version: 1
description: The data set's own train and test lists.
views: listed
