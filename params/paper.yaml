recipe: paper
