Import:
  - configs/kmeans/metafile.yml
  - configs/gcd/metafile.yml
  - configs/simgcd/metafile.yml
  - configs/sptnet/metafile.yml
  - configs/cms/metafile.yml
  - configs/apl/metafile.yml
  - configs/pdisconet/metafile.yml
