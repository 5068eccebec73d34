/* Many separate 3x3 products. */
void kernel(int count, double c[][3][3], double a[][3][3], double b[][3][3]) {
    for (int m = 0; m < count; m++)
        for (int i = 0; i < 3; i++)
            for (int j = 0; j < 3; j++) {
                double sum = 0;
                for (int k = 0; k < 3; k++) sum += a[m][i][k] * b[m][k][j];
                c[m][i][j] = sum;
            }
}
