description: The training photograph nearest in pose and condition; the floor of every table
method: mappearance.methods.copy_nearest:CopyNearest
