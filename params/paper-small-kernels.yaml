# The paper's "filter sizes 31, 14, 6" read as map sizes, which unpadded 4×4 kernels give.
recipe: paper
kernels: [4, 4, 4]
padding: valid
