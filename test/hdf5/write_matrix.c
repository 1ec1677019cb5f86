/* For scripts/test-hdf5: write_matrix FILE ROWS COLUMNS. The ranks take the columns in turn, and
   write a matrix whose elements hold their indices, as a contiguous and as a chunked dataset. */
#include <hdf5.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void require(int holds, const char* what) {
  if (!holds) {
    fprintf(stderr, "write_matrix: cannot %s\n", what);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  }
}

static void write_dataset(hid_t file, const char* name, hid_t layout, const hsize_t shape[2]) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const hsize_t start[2] = {0, rank};
  const hsize_t stride[2] = {1, ranks};
  const hsize_t own[2] = {shape[0], shape[1] / ranks};
  int* const values = malloc(own[0] * own[1] * sizeof(int));
  require(values != NULL && shape[1] % ranks == 0, "divide the matrix");
  for (hsize_t index = 0; index < own[0] * own[1]; ++index) {
    values[index] = (int)index * ranks + rank;
  }

  const hid_t in_file = H5Screate_simple(2, shape, NULL);
  const hid_t in_memory = H5Screate_simple(2, own, NULL);
  const hid_t dataset =
      H5Dcreate2(file, name, H5T_NATIVE_INT, in_file, H5P_DEFAULT, layout, H5P_DEFAULT);
  const hid_t transfer = H5Pcreate(H5P_DATASET_XFER);
  H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, stride, own, NULL);
  H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE);
  require(H5Dwrite(dataset, H5T_NATIVE_INT, in_memory, in_file, transfer, values) >= 0, "write");

  H5D_mpio_actual_io_mode_t mode = H5D_MPIO_NO_COLLECTIVE;
  H5Pget_mpio_actual_io_mode(transfer, &mode);
  require(mode == H5D_MPIO_CONTIGUOUS_COLLECTIVE || mode == H5D_MPIO_CHUNK_COLLECTIVE,
          "write collectively");

  H5Pclose(transfer);
  H5Dclose(dataset);
  H5Sclose(in_memory);
  H5Sclose(in_file);
  free(values);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  require(argc == 4, "run without a file, a number of rows and a number of columns");
  const hsize_t shape[2] = {strtoull(argv[2], NULL, 10), strtoull(argv[3], NULL, 10)};
  const hsize_t chunk[2] = {100, 100};

  const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
  const hid_t chunked = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
  H5Pset_chunk(chunked, 2, chunk);
  const hid_t file = H5Fcreate(argv[1], H5F_ACC_EXCL, H5P_DEFAULT, access);
  require(file >= 0, "create the file");

  write_dataset(file, "contiguous", H5P_DEFAULT, shape);
  write_dataset(file, "chunked", chunked, shape);

  require(H5Fclose(file) >= 0, "close the file");
  H5Pclose(chunked);
  H5Pclose(access);
  MPI_Finalize();
  return EXIT_SUCCESS;
}
