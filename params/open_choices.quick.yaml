generations: 6
